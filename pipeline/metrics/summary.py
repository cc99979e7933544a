"""A run's metrics and success curve, from the scores of its episodes. docs/metrics.md defines them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from tidegauge.pipeline.metrics.control import control_metrics, role_metrics
from tidegauge.pipeline.metrics.intervals import Interval, mean_interval, named, ratio_interval
from tidegauge.pipeline.metrics.interventions import intervention_metrics
from tidegauge.pipeline.metrics.score import Score, by_task
from tidegauge.tasks.record import Usage

Metrics = dict[str, float | int | None]

MAX_KINDS = 12
MAX_KIND_LENGTH = 40


@dataclass(frozen=True)
class Curve:
    """The share solved within t turns and its interval, for t from 0 to the horizon."""

    mean: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.mean)


def summarize(
    scores: Sequence[Score], horizon: int, planned: int | None = None, repeats: int | None = None
) -> Metrics:
    """Every metric of one run. `planned` episodes and `repeats` per task default to what `scores` holds."""
    # In a fixed order, the last digit of a sum does not depend on which episode ended first.
    scores = sorted(scores, key=lambda s: (s.task_id, s.repeat))
    planned = max(planned or 0, len(scores))
    scored = [s for s in scores if s.scored]
    unbroken = [s for s in scores if s.ending != "error"]
    unbroken_turns = sum(s.turns for s in unbroken)
    usage = Usage.total(s.usage for s in scores)
    return {
        **named("success_rate", mean_interval(_task_means(scored, lambda s: bool(s.success)))),
        **named("auv", mean_interval(_task_means(scored, lambda s: s.auv(horizon)))),
        **named("loop_ratio", _loop_ratio(unbroken, horizon)),
        **named("memory_index", None),
        "episodes": len(scores),
        "scored": len(scored),
        "planned": planned,
        **_success_bounds(scores, planned),
        "turns": sum(s.turns for s in scores),
        "progress_auv": _progress_auv(scored, horizon),
        "repeat_ratio": _ratio(sum(s.repeat_turns for s in unbroken), unbroken_turns),
        "auv_with_loops": _mean([s.auv(horizon) for s in scored if s.loop_turns]),
        "auv_without_loops": _mean([s.auv(horizon) for s in scored if not s.loop_turns]),
        "mean_turns": _mean([s.turns for s in scored]),
        "premature_finish_rate": _ending_rate(scored, "finished"),
        "exhaustion_rate": _ending_rate(scored, "max_turns"),
        "overrun_turns": _mean([s.overrun_turns for s in scored if s.overrun_turns is not None]),
        **control_metrics([s.control for s in unbroken if s.control]),
        "invalid_action_rate": _ratio(sum(s.invalid_actions for s in unbroken), unbroken_turns),
        "format_error_rate": _ratio(sum(s.format_errors for s in unbroken), unbroken_turns),
        "truncation_rate": _ratio(sum(s.truncations for s in unbroken), unbroken_turns),
        "calls": usage.calls,
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "cost_usd": usage.cost_usd,
        **_pass_rates(scores, repeats),
        **role_metrics([s.control for s in scores if s.control]),
        **(_recovery(scored, horizon) if any(s.change for s in scores) else {}),
        **intervention_metrics([s.interventions for s in scores if s.interventions]),
        **_loop_shares(unbroken),
    }


def by_kind(scores: Sequence[Score], horizon: int) -> dict[str, Metrics]:
    """The metrics of each kind of task."""
    kinds = defaultdict(list)
    for each in scores:
        if each.task_kind is not None:
            kinds[each.task_kind].append(each)
    return {
        kind: {"solved": sum(s.success is True for s in alike)} | summarize(alike, horizon)
        for kind, alike in sorted(kinds.items())
    }


def success_curve(scores: Sequence[Score], horizon: int) -> Curve:
    """The curve whose area is AUV; empty when nothing is scored."""
    tasks = by_task(s for s in scores if s.scored)
    if not tasks:
        return Curve()
    solved_at = defaultdict(list)
    for each in scores:
        solved_at[each.solve_turn].append(each.task_id)
    solved = dict.fromkeys(tasks, 0)
    points = [Interval(0.0, 0.0, 0.0)]  # By definition, so with no doubt.
    for turn in range(1, horizon + 1):
        point = None
        if turn == 1 or turn in solved_at:
            for task_id in solved_at[turn]:
                solved[task_id] += 1
            point = mean_interval([solved[task_id] / len(repeats) for task_id, repeats in tasks.items()])
        points.append(point or points[-1])
    return Curve([p.estimate for p in points], [p.low for p in points], [p.high for p in points])


def _ending_rate(scored: Sequence[Score], ending: str) -> float | None:
    """Unknown where a log never says how its failures ended."""
    silent = {s.ending for s in scored} - {"solved"} == {"unknown"}
    return None if silent else _mean([s.ending == ending for s in scored])


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _task_means(scores: Sequence[Score], value: Callable[[Score], float]) -> list[float]:
    return [fmean(map(value, repeats)) for repeats in by_task(scores).values()]


def _loop_ratio(scores: Sequence[Score], horizon: int) -> Interval | None:
    tasks = by_task(scores).values()
    if not tasks:
        return None
    counts = [(sum(s.loop_turns for s in task), sum(s.turns for s in task)) for task in tasks]
    return ratio_interval(counts, longest=horizon * len(scores) / len(tasks))


def _success_bounds(scores: Sequence[Score], planned: int) -> Metrics:
    """The success rate had every unscored or missing episode failed, and had every one succeeded."""
    unknown = planned - sum(s.scored for s in scores)
    if not unknown:
        worst = best = None
    elif planned > len(scores):
        # A plan gives each task the same repeats, so this is the mean over tasks too.
        solved = sum(s.success is True for s in scores)
        worst, best = solved / planned, (solved + unknown) / planned
    else:
        worst = fmean(_task_means(scores, lambda s: s.success is True))
        best = fmean(_task_means(scores, lambda s: s.success is not False))
    return {"success_rate_worst": worst, "success_rate_best": best}


def _progress_auv(scored: Sequence[Score], horizon: int) -> float | None:
    unmeasured = [s for s in scored if s.progress_gains is None]
    # An episode with no turn made no progress; one with unmeasured turns leaves the mean unknown.
    if len(unmeasured) == len(scored) or any(s.turns for s in unmeasured):
        return None
    return fmean(_task_means(scored, lambda s: s.progress_auv(horizon)))


def _recovery(scored: Sequence[Score], horizon: int) -> Metrics:
    """Only episodes that played on after a change could recover from it."""
    met = [s for s in scored if s.turns_after_change]
    changes = [s.change for s in met if s.change]
    watched = sum(change.window for change in changes)
    return {
        "changed_episodes": len(met),
        **named("recovery_rate", mean_interval(_task_means(met, lambda s: bool(s.success)))),
        **named("recovery_auv", mean_interval(_task_means(met, lambda s: s.recovery_auv(horizon)))),
        "recovery_turns": _mean([s.turns_after_change for s in met if s.success]),
        "invalid_before_change": _ratio(sum(change.refused_before for change in changes), watched),
        "invalid_after_change": _ratio(sum(change.refused_after for change in changes), watched),
    }


def _pass_rates(scores: Sequence[Score], repeats: int | None) -> Metrics:
    tasks = by_task(scores).values()
    k = repeats or max(map(len, tasks), default=0)
    complete = [task for task in tasks if len(task) == k and all(s.scored for s in task)]
    return {
        "pass_at_k": _mean([any(s.success for s in task) for task in complete]),
        "pass_all_k": _mean([all(s.success for s in task) for task in complete]),
    }


def _loop_shares(scores: Sequence[Score]) -> Metrics:
    """Kinds can come from logs, so their names are made safe and the rarest are lumped as `other`."""
    counts: Counter[str] = Counter()
    for each in scores:
        for kind, loops in each.loop_turns_by_kind.items():
            counts[re.sub("[^a-z0-9]+", "_", kind.lower())[:MAX_KIND_LENGTH].strip("_") or "other"] += loops
    total = sum(s.loop_turns for s in scores)
    if not (total and counts):
        return {}
    commonest = sorted(counts.keys() - {"other"}, key=lambda kind: (-counts[kind], kind))[:MAX_KINDS]
    shares = {kind: counts[kind] for kind in sorted(commonest)}
    if rest := total - sum(shares.values()):
        shares["other"] = rest
    return {f"loop_share_{kind}": loops / total for kind, loops in shares.items()}

"""B minus A for each metric, over pairs of episodes. The task is the unit throughout."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import fsum, sqrt
from statistics import fmean, stdev
from typing import Literal

from tidegauge.pipeline.metrics.control import RATES
from tidegauge.pipeline.metrics.intervals import PSEUDO_TASK_WEIGHT, Interval, Z, difference_interval
from tidegauge.pipeline.metrics.score import Score

Pair = tuple[Score, Score]
Verdict = Literal["better", "worse", "inconclusive"]
Counts = tuple[float, float]
"""The part and the whole of a ratio."""

Z_POWER = 0.84
"""A true effect this many standard errors past the interval's edge is found four times in five."""

HIGHER_IS_BETTER = ("auv", "success_rate", "progress_auv", "effective_patch_rate")
_REVERSED: dict[Verdict, Verdict] = {"better": "worse", "worse": "better", "inconclusive": "inconclusive"}


@dataclass(frozen=True, kw_only=True)
class Difference:
    a: float
    b: float
    difference: float
    low: float
    high: float
    verdict: Verdict
    tasks: int


def differences(pairs: Sequence[Pair], horizon: int) -> dict[str, Difference]:
    """Each metric that both runs have, on the episodes where both have it."""
    scored = [(a, b) for a, b in pairs if a.scored and b.scored]
    unbroken = [(a, b) for a, b in pairs if "error" not in (a.ending, b.ending)]

    def progress(each: Score) -> float | None:
        return None if each.progress_gains is None else each.progress_auv(horizon)

    found = {
        "auv": auv_difference(pairs, horizon),
        "success_rate": _shares(scored, lambda s: s.success),
        "progress_auv": _shares(scored, progress),
        "loop_ratio": _ratios(unbroken, lambda s: (s.loop_turns, s.turns), horizon),
        "repeat_ratio": _ratios(unbroken, lambda s: (s.repeat_turns, s.turns), horizon),
        "premature_finish_rate": _shares(scored, lambda s: s.ending == "finished"),
        "exhaustion_rate": _shares(scored, lambda s: s.ending == "max_turns"),
        **{name: _ratios(unbroken, counts, 1) for name, counts in _control_counts()},
        "invalid_action_rate": _ratios(unbroken, lambda s: (s.invalid_actions, s.turns), horizon),
        "format_error_rate": _ratios(unbroken, lambda s: (s.format_errors, s.turns), horizon),
        "truncation_rate": _ratios(unbroken, lambda s: (s.truncations, s.turns), horizon),
        "overrun_turns": _amounts(scored, lambda s: s.overrun_turns),
        "turns_per_episode": _amounts(unbroken, lambda s: s.turns),
        "calls_per_episode": _amounts(unbroken, lambda s: s.usage.calls),
        "prompt_tokens_per_episode": _amounts(unbroken, lambda s: s.usage.prompt_tokens),
        "completion_tokens_per_episode": _amounts(unbroken, lambda s: s.usage.completion_tokens),
        "cost_usd_per_episode": _amounts(unbroken, lambda s: s.usage.cost_usd),
    }
    return {
        name: each if name in HIGHER_IS_BETTER else replace(each, verdict=_REVERSED[each.verdict])
        for name, each in found.items()
        if each
    }


def auv_difference(pairs: Sequence[Pair], horizon: int) -> Difference | None:
    return _shares(pairs, lambda s: s.auv(horizon) if s.scored else None)


def smallest_effect(pairs: Sequence[Pair], horizon: int) -> float | None:
    """The true difference in AUV that would be found four times in five, at the spread seen here."""
    changes = [b - a for a, b in task_means(pairs, lambda s: s.auv(horizon) if s.scored else None).values()]
    if not changes:
        return None
    padded = [*changes, -1.0, 1.0]
    # The pseudo-tasks also draw the interval's centre toward zero, which a true effect must make up for.
    return (Z + Z_POWER) * stdev(padded) * sqrt(len(padded)) / len(changes)


def task_means(
    pairs: Sequence[Pair], value: Callable[[Score], float | None]
) -> dict[str, tuple[float, float]]:
    """Each task's mean in A and in B, over the repeats whose value both know."""
    tasks = defaultdict(list)
    for a, b in pairs:
        if (first := value(a)) is not None and (second := value(b)) is not None:
            tasks[a.task_id].append((first, second))
    return {task: (fmean(a for a, _ in both), fmean(b for _, b in both)) for task, both in tasks.items()}


def ratio_difference(tasks: Sequence[tuple[Counts, Counts]], longest: float) -> Interval | None:
    """The difference of two ratios of sums, by the delta method on each task's residuals in both.

    As in `ratio_interval`, two long pseudo-tasks pad the sample: one marked only in A, one only in B.
    """
    if not (any(a[1] for a, _ in tasks) and any(b[1] for _, b in tasks)):
        return None
    longest = max(longest, *(whole for task in tasks for _, whole in task))
    marked, clean = (longest, longest), (0.0, longest)
    padded = [*tasks, (marked, clean), (clean, marked)]
    weights = [1.0] * len(tasks) + [PSEUDO_TASK_WEIGHT] * 2

    def linearized(side: Sequence[Counts]) -> tuple[float, list[float]]:
        total = fsum(weight * whole for weight, (_, whole) in zip(weights, side, strict=True))
        ratio = fsum(weight * part for weight, (part, _) in zip(weights, side, strict=True)) / total
        return ratio, [(part - ratio * whole) / total for part, whole in side]

    (in_a, from_a), (in_b, from_b) = linearized([a for a, _ in padded]), linearized([b for _, b in padded])
    reach = Z * sqrt(
        fsum(weight * (b - a) ** 2 for weight, a, b in zip(weights, from_a, from_b, strict=True))
    )
    estimate = _pooled([b for _, b in tasks]) - _pooled([a for a, _ in tasks])
    low, high = max(in_b - in_a - reach, -1.0), min(in_b - in_a + reach, 1.0)
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _shares(
    pairs: Sequence[Pair], value: Callable[[Score], float | None], scale: float = 1.0
) -> Difference | None:
    means = task_means(pairs, value).values()
    if (interval := difference_interval([(b - a) / scale for a, b in means])) is None:
        return None
    scaled = Interval(*(each * scale for each in interval))
    return _difference(fmean(a for a, _ in means), fmean(b for _, b in means), scaled, len(means))


def _amounts(pairs: Sequence[Pair], value: Callable[[Score], float | None]) -> Difference | None:
    """An amount has no upper bound, so the largest that was seen stands in for one."""
    largest = max((max(both) for both in task_means(pairs, value).values()), default=0)
    return _shares(pairs, value, scale=largest) if largest else None


def _ratios(pairs: Sequence[Pair], counts: Callable[[Score], Counts], longest: int) -> Difference | None:
    by_task = defaultdict(list)
    for a, b in pairs:
        by_task[a.task_id].append((counts(a), counts(b)))
    tasks = [(_summed([a for a, _ in both]), _summed([b for _, b in both])) for both in by_task.values()]
    if not tasks or (interval := ratio_difference(tasks, longest * len(pairs) / len(tasks))) is None:
        return None
    return _difference(_pooled([a for a, _ in tasks]), _pooled([b for _, b in tasks]), interval, len(tasks))


def _difference(a: float, b: float, interval: Interval, tasks: int) -> Difference:
    """Judged as if more were better."""
    change, low, high = interval
    verdict: Verdict = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
    return Difference(a=a, b=b, difference=change, low=low, high=high, verdict=verdict, tasks=tasks)


def _control_counts() -> Iterator[tuple[str, Callable[[Score], Counts]]]:
    def counting(part: str, whole: str) -> Callable[[Score], Counts]:
        return lambda s: (s.control.counts[part], s.control.counts[whole]) if s.control else (0, 0)

    return ((name, counting(*keys)) for name, keys in RATES.items())


def _summed(counts: Sequence[Counts]) -> Counts:
    return sum(part for part, _ in counts), sum(whole for _, whole in counts)


def _pooled(counts: Sequence[Counts]) -> float:
    part, whole = _summed(counts)
    return part / whole

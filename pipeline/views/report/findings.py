"""What a sweep shows, in sentences that claim no more than the intervals support."""

from collections.abc import Iterator, Sequence
from math import comb
from statistics import fmean
from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.differences import auv_gain
from tidegauge.pipeline.analysis.metrics.intervals import Interval, Z, corrected_z, interval_of
from tidegauge.pipeline.analysis.metrics.score import by_task
from tidegauge.pipeline.spec.settings import Thresholds, split
from tidegauge.pipeline.views.numbers import estimate
from tidegauge.pipeline.views.report.reading import ReadRun
from tidegauge.tasks.errors import UserError

MOST_NAMED = 5


class Claim(NamedTuple):
    headline: str
    detail: str


class Findings(NamedTuple):
    claims: list[Claim]
    method: str
    """How the claims were corrected for their number; empty when nothing was compared."""


Gap = tuple[ReadRun, Interval]


def findings(runs: Sequence[ReadRun]) -> Findings:
    fields = _fields([run for run in runs if run.result.metrics["auv"] is not None])
    # The leader is picked from the data, so every pair that might have been named counts.
    pairs = sum(comb(len(field), 2) for field in fields)
    remembering = [run for run in runs if run.result.metrics["memory_index"] is not None]
    claims = [
        *(_standing(field, corrected_z(pairs), say_where=len(fields) > 1) for field in fields),
        *_memory(remembering),
        *_looping(runs),
        *_unjudged(runs),
    ]
    families = [(pairs, "pairs of runs"), (len(remembering), "Memory Indexes")]
    corrected = ", and for ".join(f"the {n} {what}" for n, what in families if n > 1)
    method = "Differences are paired by task." if pairs else ""
    if corrected:
        method += f" Since many are compared, their intervals are widened (Bonferroni) for {corrected}."
    return Findings(claims, method)


def _fields(runs: Sequence[ReadRun]) -> list[list[ReadRun]]:
    """Runs that met the same tasks. No others can be ranked."""
    fields: list[list[ReadRun]] = []
    for run in runs:
        for field in fields:
            if field[0].task_set == run.task_set and _gap(run, field[0], run.result.horizon):
                field.append(run)
                break
        else:
            fields.append([run])
    return fields


def _gap(run: ReadRun, other: ReadRun, horizon: int, z: float = Z) -> Interval | None:
    try:
        return auv_gain(run.scores, other.scores, horizon, z)
    except UserError:  # The same ids name different tasks.
        return None


def _standing(field: Sequence[ReadRun], z: float, say_where: bool) -> Claim:
    horizon = min(run.result.horizon for run in field)
    agents = [run for run in field if run.result.uses_model] or field
    leader = max(agents, key=lambda run: _auv(run, horizon))
    success, auv = (estimate(leader.result.metrics, name) for name in ("success_rate", "auv"))
    kind = "exploratory " * leader.result.definition.exploratory
    own = f"an {kind}AUV of {auv} over {leader.result.horizon} turns"
    if len(field) == 1:
        return Claim(f"{_quoted(leader)} solves {success} of its tasks.", f"It has {own}.")

    where = f" on {leader.task_set}" if say_where and leader.task_set else ""
    if not any(each.success for run in field for each in run.scores):
        return Claim(f"No run solved a task{where}.", "Success and AUV cannot rank them.")
    gaps = [(run, gap) for run in field if run is not leader and (gap := _gap(leader, run, horizon, z))]
    gaps.sort(key=lambda each: each[1].estimate)
    ahead, level, behind = _by_sign(gaps)
    rivals, beaten = len(agents) - 1, sum(run in agents for run, _ in ahead)
    among = "" if len(agents) == len(field) else " among the models"
    if not rivals:
        verdict = "trails a baseline" if behind else "is not clearly ahead of every baseline"
        headline = f"{_quoted(leader)} {'beats every baseline' if len(ahead) == len(field) - 1 else verdict}"
    elif beaten == rivals:
        headline = f"{_quoted(leader)} has the best AUV{among}"
    else:
        headline = f"No run is clearly the best{among}"
    detail = [f"{_quoted(leader)} solves {success} of tasks, with {own}."]
    if rivals and beaten < rivals:
        detail.append(f"No {'model' if among else 'run'} scored higher.")
    if any(run.result.horizon != horizon for run in field):
        detail.append(f"Runs are ranked over the {horizon} turns that all of them had.")
    for words, some in (
        ("In AUV it is behind", behind),
        ("In AUV it is ahead of", ahead),
        ("These tasks cannot tell it from", level),
    ):
        detail += [f"{words}: {_listed(some)}."] if some else []
    return Claim(f"{headline}{where}.", " ".join(detail))


def _auv(run: ReadRun, horizon: int) -> float:
    tasks = by_task(each for each in run.scores if each.scored).values()
    return fmean(fmean(each.auv(horizon) for each in repeats) for repeats in tasks)


def _memory(remembering: Sequence[ReadRun]) -> Iterator[Claim]:
    z = corrected_z(len(remembering))
    gaps = [
        (run, gap)
        for run in remembering
        if (gap := auv_gain(run.scores, run.result.without_memory, run.result.horizon, z))
    ]
    helped, unclear, hurt = _by_sign(sorted(gaps, key=lambda each: -abs(each[1].estimate)))
    against = "against the same agent with no memory"
    for verb, some in (("helps", helped), ("hurts", hurt)):
        if some:
            who = _quoted(some[0][0]) if len(some) == 1 else f"{len(some)} runs"
            yield Claim(f"Memory {verb} {who}.", f"The change in AUV {against}: {_listed(some)}.")
    if unclear:
        who = _quoted(unclear[0][0]) if len(unclear) == 1 else f"{len(unclear)} runs"
        detail = f"The change in AUV {against} may be 0: {_listed(unclear)}."
        alone = (interval_of(run.result.metrics, "memory_index") for run, _ in unclear)
        if any(each and each.low * each.high > 0 for each in alone):
            detail += " Where the table's interval leaves out 0, the widened one does not."
        yield Claim(f"Too few tasks to tell whether memory helps {who}.", detail)


def _looping(runs: Sequence[ReadRun]) -> Iterator[Claim]:
    agents = [run for run in runs if run.result.uses_model] or runs
    ratios = [(run, ratio) for run in agents if (ratio := interval_of(run.result.metrics, "loop_ratio"))]
    looping = sorted((e for e in ratios if e[1].low > _loop_threshold(e[0])), key=lambda e: -e[1].estimate)
    if looping:
        who = f"{_quoted(looping[0][0])} goes" if len(looping) == 1 else f"{len(looping)} runs go"
        shares = [f"{_quoted(run)} {estimate(run.result.metrics, 'loop_ratio')}" for run, _ in looping]
        yield Claim(f"{who} in circles.", f"The share of turns that repeat a loop: {_joined(shares)}.")


def _loop_threshold(run: ReadRun) -> float:
    """The diagnosis's own, so that the two never disagree."""
    limits, _ = split(Thresholds, run.result.manifest.definition.config.get("diagnosis", {}), "diagnosis")
    return limits.loop_ratio


def _unjudged(runs: Sequence[ReadRun]) -> Iterator[Claim]:
    if names := [_quoted(run) for run in runs if not run.result.metrics["scored"]]:
        who = names[0] if len(names) == 1 else f"{len(names)} runs"
        detail = "No episode has a verdict, so success and AUV are unknown, which is not 0"
        yield Claim(f"{who} cannot be scored.", f"{detail}: {_joined(names)}." if names[1:] else f"{detail}.")


def _by_sign(gaps: Sequence[Gap]) -> tuple[list[Gap], list[Gap], list[Gap]]:
    """Those surely above 0, those that may be 0, and those surely below."""
    return (
        [each for each in gaps if each[1].low > 0],
        [each for each in gaps if each[1].low <= 0 <= each[1].high],
        [each for each in gaps if each[1].high < 0],
    )


def _quoted(run: ReadRun) -> str:
    return f"“{run.name}”"


def _listed(gaps: Sequence[Gap]) -> str:
    return _joined(
        [f"{_quoted(run)} {g.estimate:+.3f}\xa0[{g.low:+.3f},\xa0{g.high:+.3f}]" for run, g in gaps]
    )


def _joined(items: Sequence[str]) -> str:
    """With semicolons, since the names of runs hold commas."""
    return "; ".join(items if len(items) <= MOST_NAMED else [*items[:2], f"and {len(items) - 2} more"])

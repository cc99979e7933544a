"""B minus A, over the episodes that both runs have. Differences are paired by task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, sqrt
from statistics import stdev
from typing import Literal

from tidegauge.pipeline.analysis.metrics.intervals import Interval, Metrics, Z, named
from tidegauge.pipeline.analysis.metrics.pooling import MeanTurns, Sample, Total
from tidegauge.pipeline.analysis.metrics.score import Score, by_task
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.tasks.errors import UserError

Pair = tuple[Score, Score]
Verdict = Literal["better", "worse", "inconclusive"]

Z_POWER = 0.84
"""A true effect this many standard errors past the interval's edge is found four times in five."""
SATURATION_MARGIN = 0.01


@dataclass(frozen=True, kw_only=True)
class Difference:
    a: float
    b: float
    difference: float
    low: float
    high: float
    verdict: Verdict
    tasks: int

    @property
    def interval(self) -> Interval:
        return Interval(self.difference, self.low, self.high)


def paired(a: Sequence[Score], b: Sequence[Score]) -> list[Pair]:
    """The episodes of one task and repeat. Two different tasks under one id are refused."""
    hashes: dict[str, str] = {}
    for each in (*a, *b):
        if each.task_hash and hashes.setdefault(each.task_id, each.task_hash) != each.task_hash:
            raise UserError(
                f"These runs cannot be paired: the id {each.task_id!r} names two different tasks. "
                "Play both with the same task settings and task file."
            )
    partners = {(each.task_id, each.repeat): each for each in b}
    return [(each, partners[key]) for each in a if (key := (each.task_id, each.repeat)) in partners]


def compared_metrics() -> dict[str, Metric]:
    """By the name of their difference."""
    ranked = (metric for metric in METRICS.values() if metric.better)
    return {each.name + "_per_episode" * isinstance(each.pooling, Total): each for each in ranked}


def differences(pairs: Sequence[Pair], horizon: int) -> dict[str, Difference]:
    """Each metric that both runs have."""
    found = {name: difference(metric, pairs, horizon) for name, metric in compared_metrics().items()}
    return {name: each for name, each in found.items() if each}


def difference(metric: Metric, pairs: Sequence[Pair], horizon: int, z: float = Z) -> Difference | None:
    if not (metric.known([a for a, _ in pairs]) and metric.known([b for _, b in pairs])):
        return None
    both = _with_values(metric, pairs, horizon)
    in_a, in_b = metric.sample([a for a, _ in both], horizon), metric.sample([b for _, b in both], horizon)
    if (change := metric.pooling.change(in_a, in_b, z)) is None:
        return None
    estimate, low, high = change.interval
    verdict: Verdict = "inconclusive"
    if low > 0 or high < 0:
        verdict = "better" if (low > 0) == (metric.better == "higher") else "worse"
    return Difference(
        a=change.a,
        b=change.b,
        difference=estimate,
        low=low,
        high=high,
        verdict=verdict,
        tasks=len(in_a.tasks),
    )


def auv_gain(run: Sequence[Score], baseline: Sequence[Score], horizon: int, z: float = Z) -> Interval | None:
    found = difference(METRICS["auv"], paired(baseline, run), horizon, z)
    return found.interval if found else None


def task_changes(metric: Metric, pairs: Sequence[Pair], horizon: int) -> dict[str, float]:
    """For each task, its mean in B less its mean in A."""
    both = _with_values(metric, pairs, horizon)
    in_a, in_b = (metric.sample([pair[side] for pair in both], horizon).means for side in (0, 1))
    return {task: b - a for task, a, b in zip(by_task(a for a, _ in both), in_a, in_b, strict=True)}


def smallest_effect(pairs: Sequence[Pair], horizon: int) -> float | None:
    """The true difference in AUV that would be found four times in five, at the spread seen here."""
    if not (changes := task_changes(METRICS["auv"], pairs, horizon).values()):
        return None
    padded = [*changes, -1.0, 1.0]
    # The pseudo-tasks also draw the interval's centre toward zero, which a true effect must make up for.
    return (Z + Z_POWER) * stdev(padded) * sqrt(len(padded)) / len(changes)


def memory_index(run: Sequence[Score], without: Sequence[Score], horizon: int) -> Metrics:
    """The AUV that memory adds, given the same run `without` it."""
    return named("memory_index", auv_gain(run, without, horizon))


def saturation_point(auv_by_window: Mapping[int, float]) -> int:
    """The smallest window whose AUV is within 0.01 of the best window's."""
    best = max(auv_by_window.values())
    # Rounded, since in floating point 0.51 - 0.5 is a little more than 0.01.
    return min(window for window, auv in auv_by_window.items() if round(best - auv, 9) <= SATURATION_MARGIN)


def auv_per_hint(run: Sequence[Score], without: Sequence[Score], horizon: int) -> Metrics:
    """The paired gain in AUV over the hints an episode took. The interval is the gain's, on that scale."""
    if (gain := auv_gain(run, without, horizon)) is None:
        return {}
    hinted = by_task(b for a, b in paired(without, run) if a.scored and b.scored).values()
    tasks = [
        (sum(each.breakdown.get("interventions_hints", 0) for each in task), len(task)) for task in hinted
    ]
    hints = MeanTurns().estimate(Sample(tasks, 1, horizon, 1))
    per_hint = gain.times(1 / hints.estimate) if hints and hints.estimate else None
    return named("hints_per_episode", hints) | named("auv_per_hint", per_hint)


def _with_values(metric: Metric, pairs: Sequence[Pair], horizon: int) -> list[Pair]:
    def has_value(each: Score) -> bool:
        return (
            each.ending != "error"
            and metric.name in each.values
            and not isnan(each.counts(metric.name, horizon)[0])
        )

    return [(a, b) for a, b in pairs if has_value(a) and has_value(b)]

"""B minus A, over the episodes that both runs have. Differences are paired by task."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tidegauge.pipeline.analysis.metrics.intervals import Counts, Interval, Metrics, Z, named, summed
from tidegauge.pipeline.analysis.metrics.pooling import MeanTurns, Sample, Total
from tidegauge.pipeline.analysis.metrics.score import Score, by_task
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.tasks.common.errors import UserError

Pair = tuple[Score, Score]
Verdict = Literal["better", "worse", "higher", "lower", "inconclusive"]
"""`higher` and `lower` are for a metric of the user's that does not say which way is better."""

SATURATION_MARGIN = 0.01


@dataclass(frozen=True, kw_only=True)
class Difference:
    """B minus A. Its fields are those of `compare --json`."""

    a: float
    b: float
    difference: float
    low: float
    high: float
    """These five are over the episodes that are known in both runs."""
    verdict: Verdict
    """It holds however the unknown episodes would have gone."""
    tasks: int
    unknown: int = 0
    """The pairs of episodes that are left out, because one of the two is unscored or missing."""
    worst: float
    best: float
    """The difference had all of those gone against B, and had they all gone its way."""
    widest_low: float
    widest_high: float
    """The interval, stretched to hold the intervals of both cases."""

    @property
    def interval(self) -> Interval:
        return Interval(self.difference, self.low, self.high)

    @property
    def hangs_on_unknown(self) -> bool:
        """Whether the known episodes alone would give a verdict that the others could take away."""
        return self.verdict == "inconclusive" and (self.low > 0 or self.high < 0)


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
    return {f"{m.name}_per_episode" if isinstance(m.pooling, Total) else m.name: m for m in ranked}


def difference(metric: Metric, pairs: Sequence[Pair], horizon: int, z: float = Z) -> Difference | None:
    """The one place where a difference gets its verdict."""
    if not (metric.known([a for a, _ in pairs]) and metric.known([b for _, b in pairs])):
        return None
    rows = _rows(metric, pairs, horizon)
    known = [row for row in rows if row.a and row.b]
    samples = _samples(known, horizon)
    if (change := metric.pooling.change(*samples, z)) is None:
        return None
    cases = [change.interval] * 2
    if len(known) < len(rows):
        largest = max(counts[0] for row in rows for counts in (row.a, row.b) if counts)
        least, most = metric.pooling.extremes(horizon, largest)
        for end, (for_a, for_b) in enumerate([(most, least), (least, most)]):
            filled = [_Row(row.task, row.a or for_a, row.b or for_b) for row in rows]
            cases[end] = (metric.pooling.change(*_samples(filled, horizon), z) or change).interval
    low, high = min(change.interval.low, cases[0].low), max(change.interval.high, cases[1].high)
    verdict: Verdict = "inconclusive"
    if low > 0 or high < 0:
        verdict = "higher" if low > 0 else "lower"
        if metric.better:
            verdict = "better" if verdict == metric.better else "worse"
    worst, best = cases[::-1] if metric.better == "lower" else cases
    return Difference(
        a=change.a,
        b=change.b,
        difference=change.interval.estimate,
        low=change.interval.low,
        high=change.interval.high,
        verdict=verdict,
        tasks=len(samples[0].tasks),
        unknown=len(rows) - len(known),
        worst=worst.estimate,
        best=best.estimate,
        widest_low=low,
        widest_high=high,
    )


def auv_gain(run: Sequence[Score], baseline: Sequence[Score], horizon: int) -> Difference | None:
    return difference(METRICS["auv"], paired(baseline, run), horizon)


def task_changes(metric: Metric, pairs: Sequence[Pair], horizon: int) -> dict[str, float]:
    """For each task, its mean in B less its mean in A."""
    known = [row for row in _rows(metric, pairs, horizon) if row.a and row.b]
    in_a, in_b = _samples(known, horizon)
    tasks = dict.fromkeys(row.task for row in known)
    return {task: b - a for task, a, b in zip(tasks, in_a.means, in_b.means, strict=True)}


def memory_index(run: Sequence[Score], without: Sequence[Score], horizon: int) -> Metrics:
    """The AUV that memory adds, given the same run `without` it."""
    if (gain := auv_gain(run, without, horizon)) is None:
        return {}
    bounds = {"memory_index_worst": gain.worst, "memory_index_best": gain.best} if gain.unknown else {}
    return named("memory_index", gain.interval) | bounds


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
    per_hint = gain.interval.times(1 / hints.estimate) if hints and hints.estimate else None
    return named("hints_per_episode", hints) | named("auv_per_hint", per_hint)


class _Row(NamedTuple):
    """A pair of episodes. None is a value that is unknown."""

    task: str
    a: Counts | None
    b: Counts | None


def _rows(metric: Metric, pairs: Sequence[Pair], horizon: int) -> list[_Row]:
    """Without the pairs to which the metric does not apply, as `overrun_turns` does not to a failure."""

    def counts(each: Score) -> Counts | None:
        return None if metric.is_unknown(each) else each.counts(metric.name, horizon)

    return [
        _Row(a.task_id, counts(a), counts(b))
        for a, b in pairs
        if all(metric.name in each.values or metric.is_unknown(each) for each in (a, b))
    ]


def _samples(rows: Sequence[_Row], horizon: int) -> tuple[Sample, Sample]:
    tasks: defaultdict[str, list[tuple[Counts, Counts]]] = defaultdict(list)
    for task, a, b in rows:
        tasks[task] += [(a, b)] if a and b else []
    sizes = [*map(len, tasks.values())] or [0]
    in_a, in_b = ([summed([pair[side] for pair in task]) for task in tasks.values()] for side in (0, 1))
    shape = sum(sizes) / len(sizes), horizon, max(sizes)
    return Sample(in_a, *shape), Sample(in_b, *shape)

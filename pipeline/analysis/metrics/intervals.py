"""One run's 95% intervals, which hold on few tasks and rare events. The task is the unit throughout."""

from collections.abc import Mapping, Sequence
from math import fsum, inf, sqrt
from operator import mul
from statistics import NormalDist, fmean
from typing import NamedTuple

Z = 1.96
PSEUDO_TASK_WEIGHT = 0.9
"""For ratios. In simulation, coverage reaches 92% at about 0.7; the rest is a margin for other shapes."""

Counts = tuple[float, float]
"""The part and the whole of a ratio."""
Metrics = dict[str, float | None]
"""A run's figures by name, each interval as NAME, NAME_low and NAME_high."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def times(self, factor: float) -> "Interval":
        return Interval(*(each * factor for each in self))

    def __format__(self, form: str) -> str:
        return f"{self.estimate:{form}} [{self.low:{form}}, {self.high:{form}}]"


def named(name: str, interval: Interval | None) -> Metrics:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))


def interval_of(metrics: Mapping[str, float | None], name: str) -> Interval | None:
    value, low, high = (metrics.get(name + end) for end in ("", "_low", "_high"))
    return None if value is None or low is None or high is None else Interval(value, low, high)


def corrected_z(comparisons: int) -> float:
    """The `z` at which this many intervals all hold together with 95% confidence (Bonferroni)."""
    return max(Z, NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1)))


def summed(counts: Sequence[Counts]) -> Counts:
    if len(counts) == 1:
        return counts[0]
    return fsum(part for part, _ in counts), fsum(whole for _, whole in counts)


def pooled(counts: Sequence[Counts]) -> float:
    part, whole = summed(counts)
    return part / whole


def mean_interval(
    values: Sequence[float], weights: Sequence[float] | None = None, *, capped: bool = True
) -> Interval | None:
    """The mean of one value from 0 to 1 per task. Unless `capped`, the next task's could lie outside."""
    return _padded_mean(values, weights or [1.0] * len(values), (0.0, 0.0, 1.0, 1.0), capped)


def difference_interval(differences: Sequence[float]) -> Interval | None:
    """The mean of one value from -1 to 1 per task."""
    return _padded_mean(differences, [1.0] * len(differences), padding=(-1.0, 1.0))


def ratio_interval(counts: Sequence[Counts], longest: float) -> Interval | None:
    """Marked turns over all turns, from one (marked, turns) per task; a task may last `longest` turns.

    Short clean tasks cannot rule out a rare one that loops until the horizon. So the sample is padded with
    two long pseudo-tasks, one all marked and one clean, before the delta method gives its standard error.
    """
    if not any(whole for _, whole in counts):
        return None
    longest = max(longest, *(whole for _, whole in counts))
    centre, residuals = _linearized([*counts, (longest, longest), (0, longest)])
    return _interval(pooled(counts), centre, Z * _length(residuals), floor=0.0)


def _linearized(padded: Sequence[Counts]) -> tuple[float, list[float]]:
    """The ratio, and each task's weighted residual. The last two tasks are the pseudo-tasks."""
    weighted = list(zip([1.0] * (len(padded) - 2) + [PSEUDO_TASK_WEIGHT] * 2, padded, strict=True))
    part, whole = summed([(weight * part, weight * whole) for weight, (part, whole) in weighted])
    ratio = part / whole
    return ratio, [sqrt(weight) * (own[0] - ratio * own[1]) / whole for weight, own in weighted]


def _padded_mean(
    values: Sequence[float], weights: Sequence[float], padding: Sequence[float], capped: bool = True
) -> Interval | None:
    """Pseudo-tasks at both ends of the range keep the interval honest when every task scores alike."""
    if not values:
        return None
    padded, all_weights = [*values, *padding], [*weights, *[fmean(weights)] * len(padding)]
    centre = fmean(padded, all_weights)
    spread = _length([weight * (value - centre) for value, weight in zip(padded, all_weights, strict=True)])
    error = spread / fsum(all_weights) * sqrt(len(padded) / (len(padded) - 1))
    ends = (min(padding), 1.0) if capped else (-inf, inf)
    return _interval(fmean(values, weights), centre, Z * error, *ends)


def _length(residuals: Sequence[float]) -> float:
    return sqrt(fsum(map(mul, residuals, residuals)))


def _interval(estimate: float, centre: float, reach: float, floor: float, ceiling: float = 1.0) -> Interval:
    """Padding moves the centre, so the interval is stretched, if need be, to hold the plain estimate."""
    low, high = max(centre - reach, floor), min(centre + reach, ceiling)
    return Interval(estimate, min(low, estimate), max(high, estimate))

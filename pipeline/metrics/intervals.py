"""95% intervals that hold on few tasks and rare events. The task is the unit throughout."""

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import fmean
from typing import NamedTuple

Z = 1.96
TAIL = 0.025
DOUBT = 0.75
"""How much of a ratio's one pseudo-task pulls outwards. 1/2 is Jeffreys' interval, 1 Clopper and Pearson's."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def named(name: str, interval: Interval | None) -> dict[str, float | int | None]:
    """The interval as the metrics NAME, NAME_low and NAME_high."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))


def mean_interval(values: Sequence[float]) -> Interval | None:
    """The mean of one value from 0 to 1 per task."""
    return _padded_mean(values, padding=(0.0, 0.0, 1.0, 1.0))


def difference_interval(differences: Sequence[float]) -> Interval | None:
    """The mean of one paired difference from -1 to 1 per task."""
    return _padded_mean(differences, padding=(-1.0, 1.0))


def ratio_interval(counts: Sequence[tuple[int, int]], longest: float) -> Interval | None:
    """Marked turns over all turns, from one (marked, turns) per task; a task may last `longest` turns.

    A sample of short clean tasks cannot rule out a rare one that loops until the horizon, so each end
    allows for an unseen task of that length.
    """
    turns = sum(total for _, total in counts)
    if not turns:
        return None
    estimate = sum(marked for marked, _ in counts) / turns
    longest = max(longest, *(total for _, total in counts))
    low = _ratio_quantile(counts, longest, marked_weight=1 - DOUBT, level=TAIL)
    high = _ratio_quantile(counts, longest, marked_weight=DOUBT, level=1 - TAIL)
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _padded_mean(values: Sequence[float], padding: Sequence[float]) -> Interval | None:
    """Pseudo-tasks at both ends of the range keep the interval honest when every task scores alike."""
    if not values:
        return None
    padded = [*values, *padding]
    centre = fmean(padded)
    variance = fsum((value - centre) ** 2 for value in padded) / (len(padded) - 1)
    margin = Z * sqrt(variance / len(padded))
    estimate = fmean(values)
    low, high = max(centre - margin, min(padding)), min(centre + margin, max(padding))
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _ratio_quantile(
    counts: Sequence[tuple[int, int]], longest: float, marked_weight: float, level: float
) -> float:
    """A quantile of the beta distribution that has the padded ratio's mean and clustered variance."""
    from scipy.special import betaincinv  # type: ignore[import-untyped]

    tasks = [
        *((1.0, marked, total) for marked, total in counts),
        (marked_weight, longest, longest),
        (1 - marked_weight, 0, longest),
    ]
    turns = fsum(weight * total for weight, _, total in tasks)
    ratio = fsum(weight * marked for weight, marked, _ in tasks) / turns
    variance = fsum(weight * (marked - ratio * total) ** 2 for weight, marked, total in tasks) / turns**2
    trials = ratio * (1 - ratio) / variance
    return float(betaincinv(ratio * trials, (1 - ratio) * trials, level))

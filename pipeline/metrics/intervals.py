"""95% intervals that hold on few tasks and rare events. The task is the unit throughout."""

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

Z = 1.96
PSEUDO_TASK_WEIGHT = 0.9
"""For ratios. In simulation, coverage reaches 92% at about 0.7; the rest is a margin for other shapes."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def named(name: str, interval: Interval | None) -> dict[str, float | int | None]:
    """The interval as the metrics NAME, NAME_low and NAME_high."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))


def corrected_z(comparisons: int) -> float:
    """The `z` at which this many intervals all hold together with 95% confidence (Bonferroni)."""
    return max(Z, NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1)))


def mean_interval(values: Sequence[float]) -> Interval | None:
    """The mean of one value from 0 to 1 per task."""
    return _padded_mean(values, padding=(0.0, 0.0, 1.0, 1.0))


def difference_interval(differences: Sequence[float], z: float = Z) -> Interval | None:
    """The mean of one paired difference from -1 to 1 per task."""
    return _padded_mean(differences, padding=(-1.0, 1.0), z=z)


def ratio_interval(counts: Sequence[tuple[int, int]], longest: float) -> Interval | None:
    """Marked turns over all turns, from one (marked, turns) per task; a task may last `longest` turns.

    Short clean tasks cannot rule out a rare one that loops until the horizon. So the sample is padded with
    two long pseudo-tasks, one all marked and one clean, before the delta method gives its standard error.
    """
    turns = sum(total for _, total in counts)
    if not turns:
        return None
    longest = max(longest, *(total for _, total in counts))
    padded = [
        *((1.0, marked, total) for marked, total in counts),
        (PSEUDO_TASK_WEIGHT, longest, longest),
        (PSEUDO_TASK_WEIGHT, 0, longest),
    ]
    padded_turns = fsum(weight * total for weight, _, total in padded)
    centre = fsum(weight * marked for weight, marked, _ in padded) / padded_turns
    spread = sqrt(fsum(weight * (marked - centre * total) ** 2 for weight, marked, total in padded))
    estimate = sum(marked for marked, _ in counts) / turns
    return _interval(estimate, centre, spread / padded_turns, floor=0.0)


def _padded_mean(values: Sequence[float], padding: Sequence[float], z: float = Z) -> Interval | None:
    """Pseudo-tasks at both ends of the range keep the interval honest when every task scores alike."""
    if not values:
        return None
    padded = [*values, *padding]
    centre = fmean(padded)
    variance = fsum((value - centre) ** 2 for value in padded) / (len(padded) - 1)
    return _interval(fmean(values), centre, sqrt(variance / len(padded)), floor=min(padding), z=z)


def _interval(estimate: float, centre: float, error: float, floor: float, z: float = Z) -> Interval:
    """Padding moves the centre, so the interval is stretched, if need be, to hold the plain estimate."""
    low, high = max(centre - z * error, floor), min(centre + z * error, 1.0)
    return Interval(estimate, min(low, estimate), max(high, estimate))

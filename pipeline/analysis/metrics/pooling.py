"""How a metric's values become a run's figure, and the difference between two runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, Protocol

from tidegauge.pipeline.analysis.metrics.intervals import (
    Counts,
    Interval,
    difference_interval,
    mean_interval,
    pooled,
    ratio_difference,
    ratio_interval,
)


@dataclass(frozen=True)
class Sample:
    """One metric in one run."""

    tasks: Sequence[Counts]
    """Each task's episodes, summed. An episode's plain value v counts as (v, 1)."""
    episodes_per_task: float
    horizon: int
    repeats: int
    """How often each task was to be played."""

    @property
    def means(self) -> list[float]:
        return [part / whole for part, whole in self.tasks]


class Change(NamedTuple):
    a: float
    b: float
    interval: Interval
    """Of B minus A."""


class Pooling(Protocol):
    def estimate(self, sample: Sample) -> Interval | None: ...

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        """The two samples hold the same tasks, in the same order."""

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        """The least and the most that an unknown episode could add, given the largest value seen."""


@dataclass(frozen=True)
class Mean:
    """Of a value from 0 to 1. Each task weighs the same, unless each episode is to."""

    by_episode: bool = False

    def estimate(self, sample: Sample) -> Interval | None:
        return mean_interval(sample.means, [whole for _, whole in sample.tasks] if self.by_episode else None)

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        return _change_of_means(a.means, b.means, z, scale=1.0)

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return (0, 1), (1, 1)


class MeanArea(Mean):
    """Of the area under a success curve, which at best rises in the first turn."""

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return (0, 1), (1 - 0.5 / horizon, 1)


class MeanTurns:
    """Of a number of turns, over episodes. The next task may take the whole horizon."""

    def estimate(self, sample: Sample) -> Interval | None:
        most = max([sample.horizon, *sample.means])
        interval = mean_interval([mean / most for mean in sample.means], [whole for _, whole in sample.tasks])
        return interval and interval.times(most)._replace(estimate=pooled(sample.tasks))

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        return Total().change(a, b, z)

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return (0, 1), (max(horizon, largest), 1)


@dataclass(frozen=True)
class MeanAmount:
    """Of a number of the user's. Unless it is `bounded`, the ends are only those that were seen, or zero."""

    least: float
    most: float
    bounded: bool

    def estimate(self, sample: Sample) -> Interval | None:
        scaled = [(mean - self.least) / self._width for mean in sample.means]
        if (interval := mean_interval(scaled, capped=self.bounded)) is None:
            return None
        # Where nothing was seen below zero, it is taken for a count or an amount.
        low = interval.low if self.least < 0 else max(interval.low, 0)
        mean = fmean(sample.means)
        low, high = (self.least + end * self._width for end in (low, interval.high))
        return Interval(mean, min(low, mean), max(high, mean))

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        return _change_of_means(a.means, b.means, z, scale=self._width)

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return (self.least, 1), (self.least + self._width, 1)

    def joined(self, other: "MeanAmount") -> "MeanAmount":
        return MeanAmount(
            min(self.least, other.least), max(self.most, other.most), self.bounded and other.bounded
        )

    @property
    def _width(self) -> float:
        return self.most - self.least or 1


class Total:
    """A sum over episodes. It is exact, so it has no interval. Runs are compared by its mean."""

    def estimate(self, sample: Sample) -> None:
        return None

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        # An amount has no upper bound, so the largest that was seen stands in for one.
        largest = max([*a.means, *b.means], default=0)
        return _change_of_means(a.means, b.means, z, scale=largest) if largest else None

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return (0, 1), (largest, 1)


@dataclass(frozen=True)
class Ratio:
    """One count over another, each summed over the run."""

    of_turns: bool = True
    """Whether one episode may add as much as the horizon to the whole."""

    def estimate(self, sample: Sample) -> Interval | None:
        return ratio_interval(sample.tasks, self._longest(sample))

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        interval = ratio_difference([*zip(a.tasks, b.tasks, strict=True)], self._longest(a), z)
        return interval and Change(pooled(a.tasks), pooled(b.tasks), interval)

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        whole = horizon if self.of_turns else max(1, largest)
        return (0, whole), (whole, whole)

    def _longest(self, sample: Sample) -> float:
        return (sample.horizon if self.of_turns else 1) * sample.episodes_per_task


@dataclass(frozen=True)
class OverRepeats:
    """The share of tasks whose successes and repeats pass a test, among those with every repeat scored."""

    passes: Callable[[float, float], bool]

    def estimate(self, sample: Sample) -> Interval | None:
        return Mean().estimate(self._passed(sample))

    def change(self, a: Sample, b: Sample, z: float) -> Change | None:
        return Mean().change(self._passed(a), self._passed(b), z)

    def extremes(self, horizon: int, largest: float) -> tuple[Counts, Counts]:
        return Mean().extremes(horizon, largest)

    def _passed(self, sample: Sample) -> Sample:
        """With one repeat, this would only be the success rate under another name."""
        whole = [task for task in sample.tasks if task[1] == sample.repeats > 1]
        return replace(sample, tasks=[(self.passes(*task), 1) for task in whole])


def _change_of_means(a: Sequence[float], b: Sequence[float], z: float, scale: float) -> Change | None:
    interval = difference_interval([(after - before) / scale for before, after in zip(a, b, strict=True)], z)
    return interval and Change(fmean(a), fmean(b), interval.times(scale))

"""How many tasks a comparison needs, for the paired interval that will judge it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import NormalDist, fmean, stdev, variance

from tidegauge.pipeline.analysis.metrics.differences import task_changes
from tidegauge.pipeline.analysis.metrics.intervals import Z
from tidegauge.pipeline.analysis.metrics.pooling import Ratio
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.pipeline.analysis.metrics.typed import is_share
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.analysis.verdicts.contrast import MARGIN_Z, Contrast
from tidegauge.tasks.errors import UserError

MOST_TASKS = 10_000_000
SMALLEST_PILOT = 5


@dataclass(frozen=True, kw_only=True)
class Spread:
    """How the paired difference varies from task to task."""

    metric: Metric
    baseline: float
    seen: float
    """B minus A."""
    variance: float
    error: float = 0
    """The standard error of that variance, where a pilot gave it."""
    largest: float = 1
    """What the interval's pseudo-tasks are set to."""
    tasks: int = 0
    repeats: float = 1

    def tasks_needed(self, gain: float, margin: float | None = None, power: float = 0.8) -> int | None:
        """To show a true `gain` with this chance, or with a `margin`, that B is at most that much worse."""
        # A gain that comes from tasks which flip cannot be the same on every task, however calm the pilot.
        flips = abs(gain) if self.metric.name == "success_rate" else max(0, abs(gain) - abs(self.seen))
        spread = max(self.variance, is_share(self.metric) * flips * (1 - flips) / self.repeats)
        z, z_power = Z if margin is None else MARGIN_Z, NormalDist().inv_cdf(power)

        def enough(n: int) -> bool:
            centre = n * gain / (n + 2)
            squares = n * (spread + gain**2) + 2 * self.largest**2 - (n + 2) * centre**2
            reach = z * sqrt(squares / (n + 1) / (n + 2))
            # Near a margin few tasks flip, and the normal curve understates the chance of one more.
            noise = sqrt(n * spread + (margin is not None) * self.largest**2) / (n + 2)
            return centre + (margin or 0) - reach >= z_power * noise

        needed = bisect_left(range(MOST_TASKS + 1), True, lo=2, key=enough)
        return needed if needed <= MOST_TASKS else None

    def extremes(self) -> list["Spread"]:
        """The ends of the variance's own 95% interval."""
        return [replace(self, variance=max(0, self.variance + z * self.error)) for z in (-Z, Z)]


def from_rates(a: float, b: float, disagreement: float | None = None) -> Spread:
    """`disagreement` is the share of tasks that only one agent solves. By default they fail independently."""
    least, most = abs(b - a), min(a + b, 2 - a - b)
    if disagreement is None:
        disagreement = a * (1 - b) + b * (1 - a)
    elif not least - 1e-9 <= disagreement <= most + 1e-9:
        raise UserError(f"At these rates, --disagreement lies between {least:.3g} and {most:.3g}.")
    return Spread(metric=METRICS["success_rate"], baseline=a, seen=b - a, variance=disagreement - least**2)


def from_pairs(metric: Metric, pilot: Contrast) -> Spread:
    changes = [*task_changes(metric, pilot.pairs, pilot.horizon).values()]
    found = pilot.difference(metric.name)
    means = metric.sample([each for pair in pilot.pairs for each in pair], pilot.horizon).means
    spread = _spread(metric, changes if found else [], means)
    assert found
    return replace(
        spread, baseline=found.a, repeats=len(pilot.pairs) / len({a.task_id for a, _ in pilot.pairs})
    )


def from_run(metric: Metric, pilot: RunResult) -> Spread:
    """With no second run to pair it with, the two are taken to vary alike and independently."""
    sample = metric.sample(pilot.scores if metric.known(pilot.scores) else [], pilot.horizon)
    own = _spread(metric, sample.means, sample.means)
    repeats = sample.episodes_per_task
    return replace(
        own, baseline=own.seen, seen=0, variance=2 * own.variance, error=2 * own.error, repeats=repeats
    )


def _spread(metric: Metric, values: Sequence[float], means: Sequence[float]) -> Spread:
    if isinstance(metric.pooling, Ratio):
        raise UserError(
            f"Sizes are planned for means such as success_rate, auv and cost_usd, not {metric.name}."
        )
    if len(values) < SMALLEST_PILOT:
        raise UserError(
            f"A pilot needs {metric.name} on {SMALLEST_PILOT} tasks or more, and has {len(values)}."
        )
    mean = fmean(values)
    return Spread(
        metric=metric,
        baseline=0,
        seen=mean,
        variance=variance(values),
        error=stdev((each - mean) ** 2 for each in values) / sqrt(len(values)),
        largest=1 if is_share(metric) else max(map(abs, means)),
        tasks=len(values),
    )

"""How many tasks a question needs, for `power`, `compare` and the diagnosis alike."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import NormalDist, fmean, stdev, variance

from tidegauge.pipeline.analysis.comparisons.contrast import MARGIN_Z, Contrast
from tidegauge.pipeline.analysis.metrics.arguments import is_share
from tidegauge.pipeline.analysis.metrics.differences import Pair, task_changes
from tidegauge.pipeline.analysis.metrics.intervals import Z
from tidegauge.pipeline.analysis.metrics.pooling import Ratio
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.tasks.common.errors import UserError

MOST_TASKS = 10_000_000
SMALLEST_PILOT = 5
USUAL_POWER = 0.8
EFFECT_STEPS = 1000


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

    def suffices(self, n: int, gain: float, margin: float | None = None, power: float = USUAL_POWER) -> bool:
        """Whether `n` tasks show a true `gain` with this chance, or that B is at most a `margin` worse."""
        # A gain that comes from tasks which flip cannot be the same on every task, however calm the pilot.
        flips = abs(gain) if self.metric.name == "success_rate" else max(0, abs(gain) - abs(self.seen))
        spread = max(self.variance, is_share(self.metric) * flips * (1 - flips) / self.repeats)
        z, z_power = Z if margin is None else MARGIN_Z, NormalDist().inv_cdf(power)
        centre = n * gain / (n + 2)
        squares = n * (spread + gain**2) + 2 * self.largest**2 - (n + 2) * centre**2
        reach = z * sqrt(squares / (n + 1) / (n + 2))
        # Near a margin few tasks flip, and the normal curve understates the chance of one more.
        noise = sqrt(n * spread + (margin is not None) * self.largest**2) / (n + 2)
        return centre + (margin or 0) - reach >= z_power * noise

    def tasks_needed(
        self, gain: float, margin: float | None = None, power: float = USUAL_POWER
    ) -> int | None:
        return least(range(2, MOST_TASKS + 1), lambda n: self.suffices(n, gain, margin, power))

    def extremes(self) -> list["Spread"]:
        """The ends of the variance's own 95% interval."""
        return [replace(self, variance=max(0, self.variance + z * self.error)) for z in (-Z, Z)]


def least(sizes: range, suffices: Callable[[int], bool]) -> int | None:
    place = bisect_left(sizes, True, key=suffices)
    return sizes[place] if place < len(sizes) else None


def smallest_effect(pairs: Sequence[Pair], horizon: int) -> float | None:
    """The true difference in AUV for which `power` would ask for just these tasks, or 1 if there is none."""
    auv = METRICS["auv"]
    changes = [*task_changes(auv, pairs, horizon).values()]
    if not changes or not all(map(auv.known, zip(*pairs, strict=True))):
        return None
    seen = variance(changes) if len(changes) > 1 else 0
    spread = Spread(metric=auv, baseline=0, seen=fmean(changes), variance=seen, repeats=_repeats(pairs))
    steps = least(range(1, EFFECT_STEPS), lambda step: spread.suffices(len(changes), step / EFFECT_STEPS))
    return (steps or EFFECT_STEPS) / EFFECT_STEPS


def from_rates(a: float, b: float, disagreement: float | None = None) -> Spread:
    """`disagreement` is the share of tasks that only one agent solves. By default they fail independently."""
    fewest, most = abs(b - a), min(a + b, 2 - a - b)
    if disagreement is None:
        disagreement = a * (1 - b) + b * (1 - a)
    elif not fewest - 1e-9 <= disagreement <= most + 1e-9:
        raise UserError(f"At these rates, --disagreement lies between {fewest:.3g} and {most:.3g}.")
    return Spread(metric=METRICS["success_rate"], baseline=a, seen=b - a, variance=disagreement - fewest**2)


def from_pairs(metric: Metric, pilot: Contrast) -> Spread:
    changes = [*task_changes(metric, pilot.pairs, pilot.horizon).values()]
    found = pilot.difference(metric.name)
    means = metric.sample([each for pair in pilot.pairs for each in pair], pilot.horizon).means
    spread = _spread(metric, changes if found else [], means)
    assert found
    return replace(spread, baseline=found.a, repeats=_repeats(pilot.pairs))


def from_run(metric: Metric, pilot: RunResult) -> Spread:
    """With no second run to pair it with, the two are taken to vary alike and independently."""
    sample = metric.sample(pilot.scores if metric.known(pilot.scores) else [], pilot.horizon)
    own = _spread(metric, sample.means, sample.means)
    repeats = sample.episodes_per_task
    return replace(
        own, baseline=own.seen, seen=0, variance=2 * own.variance, error=2 * own.error, repeats=repeats
    )


def _repeats(pairs: Sequence[Pair]) -> float:
    return len(pairs) / len({a.task_id for a, _ in pairs})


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

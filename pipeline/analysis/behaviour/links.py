"""Whether a sign goes with failure, among episodes that are otherwise alike."""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from tidegauge.pipeline.analysis.behaviour.examples import A
from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.intervals import Interval

FEWEST_IN_A_GROUP = 20
MOST_GROUPS = 10


class Link(NamedTuple):
    """How much more often episodes with the sign fail."""

    difference: Interval
    among: str

    @property
    def holds(self) -> bool:
        return self.difference.low > 0


def link(
    episodes: Sequence[A], shows: Callable[[A], object], z: float, *, within_tasks: bool = True
) -> Link | None:
    """Long episodes fail more and show more of every sign, so only like is set against like.

    This is the Mantel-Haenszel risk difference. Its interval is that of the Cochran-Mantel-Haenszel test with
    a continuity correction, so it leaves out 0 just where that test finds a link.
    """
    scored = [each for each in episodes if each.success is not None]
    by_task = grouped(scored, lambda each: each.task_id)
    # Attempts at one task are alike, and must not pass for independent evidence across tasks.
    is_repeated = within_tasks and len(scored) >= 1.5 * len(by_task)
    excess = weight = variance = 0.0
    for group in by_task.values() if is_repeated else _of_like_length(scored):
        size, failed = len(group), sum(not each.success for each in group)
        showing = [each for each in group if shows(each)]
        if 0 < len(showing) < size:
            own_weight = len(showing) * (size - len(showing)) / size
            excess += sum(not each.success for each in showing) - len(showing) * failed / size
            weight += own_weight
            variance += own_weight * failed * (size - failed) / (size * (size - 1))
    if not weight:
        return None
    estimate, reach = excess / weight, (z * sqrt(variance) + 0.5) / weight
    among = "attempts at the same task" if is_repeated else "episodes of like length"
    return Link(Interval(estimate, max(estimate - reach, -1), min(estimate + reach, 1)), among)


def _of_like_length(episodes: Sequence[A]) -> Iterator[list[A]]:
    """Episodes of one length stay together."""
    size = max(FEWEST_IN_A_GROUP, len(episodes) // MOST_GROUPS)
    group: list[A] = []
    for each in sorted(episodes, key=lambda each: each.turns):
        if len(group) >= size and each.turns > group[-1].turns:
            yield group
            group = []
        group.append(each)
    yield group

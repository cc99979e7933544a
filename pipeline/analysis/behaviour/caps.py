"""What a cap on an episode's turns or cost would have done. It is exact if the agent is not told of it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, takewhile
from typing import Literal, NamedTuple

from tidegauge.pipeline.analysis.behaviour.episode import Behaviour
from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.intervals import Interval, ratio_interval
from tidegauge.tasks.common.seeds import digest

Rule = Literal["turns", "cost_usd"]

AFFORDABLE_LOSS = 0.02
"""The share of solves that a recommended cap may lose, on the tasks that choose it."""
FEWEST_SOLVES = 10
"""In each half of the tasks."""

_ROUND_NUMBERS = (10, 12.5, 15, 20, 25, 30, 40, 50, 60, 75)


class Cap(NamedTuple):
    rule: Rule
    limit: float
    saved_turns: int
    saved_usd: float | None
    lost_successes: int | None
    """None if it would end an episode that has no verdict."""


class Recommendation(NamedTuple):
    """A cap that one half of the tasks chose, and what it does on the other half."""

    cap: Cap
    saved: float
    """As a share of that half's cost, or of its turns where the cost is unknown."""
    lost: Interval
    """As a share of its solves."""
    solves: int
    tasks: int


class _Episode:
    def __init__(self, behaviour: Behaviour) -> None:
        self.behaviour, costs = behaviour, behaviour.spending.costs
        self.spent = None if costs is None else [0.0, *accumulate(costs)]
        """After each number of turns."""

    def kept(self, rule: Rule, limit: float) -> int:
        """As in play, an episode ends with the turn that reaches the limit."""
        return min(
            self.behaviour.turns, int(limit) if rule == "turns" else bisect_left(self.spent or [], limit)
        )


class Caps:
    def __init__(self, episodes: Sequence[Behaviour]) -> None:
        self._episodes = [_Episode(each) for each in episodes if each.turns]
        self.turns = sum(each.behaviour.turns for each in self._episodes)
        self.solves = sum(bool(each.behaviour.success) for each in self._episodes)
        spent = [each.spent[-1] for each in self._episodes if each.spent]
        self.cost = (sum(spent) or None) if len(spent) == len(self._episodes) else None
        self.estimated = any(each.behaviour.spending.is_spread for each in self._episodes)
        """Whether the dollars rest on costs that were spread over the turns."""
        self._spent = sorted(filter(None, spent))

    def all(self) -> Iterator[Cap]:
        longest = max((each.behaviour.turns for each in self._episodes), default=0)
        turns = sorted({int(limit) for limit in _round_numbers(1, longest)})
        yield from (self.at("turns", limit) for limit in turns)
        if self.cost:
            cheap = self._spent[len(self._spent) // 10]
            yield from (self.at("cost_usd", limit) for limit in _round_numbers(cheap, self._spent[-1]))

    def at(self, rule: Rule, limit: float) -> Cap:
        cut = self._cut(rule, limit)
        is_scored = all(
            each.behaviour.success is not None or each.behaviour.ending == "error" for each, _ in cut
        )
        return Cap(
            rule,
            limit,
            sum(each.behaviour.turns - kept for each, kept in cut),
            self.cost and sum(each.spent[-1] - each.spent[kept] for each, kept in cut if each.spent),
            sum(bool(each.behaviour.success) for each, _ in cut) if is_scored else None,
        )

    def cut_by(self, cap: Cap) -> list[tuple[Behaviour, int]]:
        """The episodes that it would end, each with its last turn."""
        return [(each.behaviour, kept) for each, kept in self._cut(cap.rule, cap.limit)]

    def saved_share(self, cap: Cap) -> float:
        return (cap.saved_usd or 0) / self.cost if self.cost else cap.saved_turns / self.turns

    def recommended(self) -> Recommendation | None:
        """A cap looks better than it is on the tasks that chose it, so the tasks are halved."""
        tasks = sorted({each.behaviour.task_id for each in self._episodes}, key=digest)
        choosing, judging = (self._of({*tasks[half::2]}) for half in (0, 1))
        if min(choosing.solves, judging.solves) < FEWEST_SOLVES or bool(choosing.cost) != bool(judging.cost):
            return None
        affordable = [
            cap
            for cap in choosing.all()
            if cap.lost_successes is not None and cap.lost_successes <= AFFORDABLE_LOSS * choosing.solves
        ]
        if (chosen := max(affordable, key=choosing.saved_share, default=None)) is None:
            return None
        if (cap := judging.at(chosen.rule, chosen.limit)).lost_successes is None:
            return None
        return Recommendation(
            cap, judging.saved_share(cap), judging._lost(cap), judging.solves, len(tasks) // 2
        )

    def _cut(self, rule: Rule, limit: float) -> list[tuple[_Episode, int]]:
        pairs = ((each, each.kept(rule, limit)) for each in self._episodes)
        return [(each, kept) for each, kept in pairs if kept < each.behaviour.turns]

    def _of(self, tasks: set[str]) -> "Caps":
        return Caps([each.behaviour for each in self._episodes if each.behaviour.task_id in tasks])

    def _lost(self, cap: Cap) -> Interval:
        solved = (each for each in self._episodes if each.behaviour.success)
        counts = [
            (sum(each.kept(cap.rule, cap.limit) < each.behaviour.turns for each in task), len(task))
            for task in grouped(solved, lambda each: each.behaviour.task_id).values()
        ]
        interval = ratio_interval(counts, longest=1)
        assert interval
        return interval


def _round_numbers(least: float, most: float) -> Iterator[float]:
    numbers = (float(f"{each}e{power}") for power in count(-7) for each in _ROUND_NUMBERS)
    return (each for each in takewhile(lambda each: each < most, numbers) if each >= least)

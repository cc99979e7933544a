"""Choosing the episodes that a reader should look at."""

from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple, TypeVar

from tidegauge.pipeline.analysis.behaviour.episode import Behaviour
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.tasks.common.seeds import digest

EXAMPLES = 3


A = TypeVar("A", bound=Score | Behaviour)


class Example(NamedTuple):
    task_id: str
    repeat: int
    turn: int = 0
    """The one to open it at, or 0."""

    def __str__(self) -> str:
        episode = f"{self.task_id} #{self.repeat}" if self.repeat else self.task_id
        return f"{episode} at turn {self.turn}" if self.turn else episode


def typical(episodes: Iterable[A], turn: Callable[[A], int | None]) -> list[Example]:
    """Those of middling length, on different tasks. Ties go by lot, and not by name."""
    episodes = [*episodes]
    middle = median(each.turns for each in episodes) if episodes else 0
    by_task: dict[str, A] = {}
    for each in sorted(episodes, key=lambda each: (abs(each.turns - middle), digest(each.task_id))):
        by_task.setdefault(each.task_id, each)
    return [Example(each.task_id, each.repeat, turn(each) or 0) for each in [*by_task.values()][:EXAMPLES]]

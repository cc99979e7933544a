"""A quantity measured task by task, and how many tasks it takes to support a claim about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from tidegauge.pipeline.analysis.metrics.differences import paired, task_changes
from tidegauge.pipeline.analysis.metrics.intervals import (
    Interval,
    difference_interval,
    mean_interval,
)
from tidegauge.pipeline.analysis.metrics.score import Score, by_task
from tidegauge.pipeline.analysis.metrics.table import METRICS

MOST_TASKS = 5000
EXAMPLES = 3


@dataclass(frozen=True)
class Evidence:
    tasks: list[Any]
    """What `method` takes of each task."""
    method: Callable[[Sequence[Any]], Interval | None]
    examples: list[tuple[str, int]]

    @property
    def interval(self) -> Interval | None:
        return self.method(self.tasks)

    def tasks_needed(self, supports: Callable[[Interval], bool]) -> int | None:
        """How many tasks just like these would support a claim; None if over `MOST_TASKS`."""
        copies = 2
        while copies * len(self.tasks) <= MOST_TASKS:
            if (interval := self.method(self.tasks * copies)) and supports(interval):
                return copies * len(self.tasks)
            copies += max(1, copies // 4)
        return None


def share(scores: Sequence[Score], marked: Callable[[Score], bool]) -> Evidence:
    means = [fmean(map(marked, repeats)) for repeats in by_task(scores).values()]
    return Evidence(means, mean_interval, _worst(scores, marked))


def of_metric(name: str, scores: Sequence[Score], horizon: int) -> Evidence:
    metric, having = METRICS[name], [each for each in scores if each.has(name)]
    sample = metric.sample(having, horizon)
    examples = _worst(having, lambda each: each.counts(name, horizon)[0])
    return Evidence(
        [*sample.tasks], lambda tasks: metric.pooling.estimate(replace(sample, tasks=tasks)), examples
    )


def gain(scores: Sequence[Score], baseline: Sequence[Score], horizon: int) -> Evidence:
    """The AUV gained over a baseline. The examples are where most was lost, or else failures."""
    gains = task_changes(METRICS["auv"], paired(baseline, scores), horizon)
    shared = [s for s in scores if s.scored and s.task_id in gains]
    examples = _worst(shared, lambda s: -gains[s.task_id]) or _worst(shared, lambda s: not s.success)
    return Evidence([*gains.values()], difference_interval, examples)


def _worst(scores: Sequence[Score], weight: Callable[[Score], float]) -> list[tuple[str, int]]:
    worst = [max(repeats, key=weight) for repeats in by_task(scores).values()]
    ranked = sorted((s for s in worst if weight(s) > 0), key=lambda s: -weight(s))
    return [(s.task_id, s.repeat) for s in ranked[:EXAMPLES]]

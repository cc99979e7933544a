"""Differences between runs, paired by task."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from tidegauge.pipeline.metrics.intervals import Interval, Z, difference_interval, named
from tidegauge.pipeline.metrics.score import Score, by_task
from tidegauge.pipeline.metrics.summary import Metrics
from tidegauge.tasks.errors import UserError

SATURATION_MARGIN = 0.01


def task_differences(
    run: Sequence[Score], baseline: Sequence[Score], value: Callable[[Score], float]
) -> dict[str, float]:
    """For each task, the mean `value` in `run` less that in `baseline`, over the repeats scored in both."""
    _refuse_different_tasks([*run, *baseline])
    partners = {(s.task_id, s.repeat): s for s in baseline if s.scored}
    shared = by_task(s for s in run if s.scored and (s.task_id, s.repeat) in partners)
    return {
        task_id: fmean(value(s) - value(partners[task_id, s.repeat]) for s in repeats)
        for task_id, repeats in shared.items()
    }


def paired_difference(
    run: Sequence[Score], baseline: Sequence[Score], value: Callable[[Score], float], z: float = Z
) -> Interval | None:
    """`run` minus `baseline` in a `value` from 0 to 1; None when they share no scored episode."""
    return difference_interval(list(task_differences(run, baseline, value).values()), z)


def memory_index(run: Sequence[Score], without: Sequence[Score], horizon: int) -> Metrics:
    """The AUV that memory adds, given the same run `without` it."""
    return named("memory_index", paired_difference(run, without, lambda s: s.auv(horizon)))


def saturation_point(auv_by_window: Mapping[int, float]) -> int:
    """The smallest window whose AUV is within 0.01 of the best window's."""
    best = max(auv_by_window.values())
    # Rounded, since in floating point 0.51 - 0.5 is a little more than 0.01.
    return min(window for window, auv in auv_by_window.items() if round(best - auv, 9) <= SATURATION_MARGIN)


def _refuse_different_tasks(scores: Sequence[Score]) -> None:
    hashes: dict[str, str] = {}
    for each in scores:
        if each.task_hash and hashes.setdefault(each.task_id, each.task_hash) != each.task_hash:
            raise UserError(
                f"These runs cannot be paired: the id {each.task_id!r} names two different tasks. "
                "Play both with the same task settings and task file."
            )

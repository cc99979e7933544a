"""Cutting a sweep's open episodes into joblib jobs.

A job is a slice of the tasks, played under all the runs that share a model. Each attempt at a task so has one
owner: its journal has one writer, and runs share replies with no lock.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from tidegauge.pipeline.settings import SweepOptions
from tidegauge.pipeline.spec import ModelSpec, RunSpec
from tidegauge.tasks.contract import Task


class OpenRun(Struct):
    """A run, and the episodes that it still lacks."""

    folder: Path
    spec: RunSpec
    episodes: list[tuple[Task, int]]


class Attempt(Struct):
    """One repeat of one task id, and the task that each run, named by its folder, has under that id."""

    task_id: str
    repeat: int
    tasks: dict[Path, Task]


class Lane(Struct):
    """The attempts that one model plays in one job."""

    model: ModelSpec | None
    attempts: list[Attempt]


class Job(Struct):
    number: int
    lanes: list[Lane]
    concurrency: int
    """This job's share of the requests in flight to each endpoint."""
    specs: dict[Path, RunSpec]
    sweep: Path
    options: SweepOptions
    cwd: Path


def cut(
    runs: Sequence[OpenRun],
    sweep: Path,
    options: SweepOptions,
    workers: int,
    copies: Mapping[str, int | None],
) -> list[Job]:
    """Served models share jobs, so that all endpoints work at once. Those in process get their own."""
    lanes = _lanes(runs)
    served = [lane for lane in lanes if lane.model and lane.model.address]
    groups = [(served, workers)] if served else []
    for lane in lanes:
        if not (lane.model and lane.model.address):
            groups.append(([lane], min(workers, (lane.model and copies[lane.model.identity]) or workers)))

    specs = {run.folder: run.spec for run in runs}
    jobs: list[Job] = []
    for group, most in groups:
        slices = min(most, options.concurrency, max(len(lane.attempts) for lane in group))
        for index in range(slices):
            sliced = [Lane(lane.model, lane.attempts[index::slices]) for lane in group]
            share = len(range(index, options.concurrency, slices))
            jobs.append(Job(len(jobs), sliced, share, specs, sweep, options, Path.cwd()))
    return jobs


def _lanes(runs: Sequence[OpenRun]) -> list[Lane]:
    models: dict[str | None, ModelSpec | None] = {}
    attempts: defaultdict[str | None, dict[tuple[str, int], Attempt]] = defaultdict(dict)
    for run in runs:
        identity = run.spec.model.identity if run.spec.model else None
        models[identity] = run.spec.model
        for task, repeat in run.episodes:
            attempt = attempts[identity].setdefault((task.id, repeat), Attempt(task.id, repeat, {}))
            attempt.tasks[run.folder] = task
    return [Lane(models[identity], list(found.values())) for identity, found in attempts.items()]

"""Cutting a sweep's open episodes into joblib jobs.

A job is a slice of the tasks, played under all the runs that share a model. Each attempt at a task so has one
owner: its journal has one writer, and runs share replies with no lock.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from joblib import cpu_count
from msgspec import Struct
from msgspec.structs import replace

from tidegauge.pipeline.planning.imports import imported_folders
from tidegauge.pipeline.planning.settings import SweepOptions
from tidegauge.pipeline.planning.spec import ModelSpec, RunSpec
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
    """The attempts that one model, or one supervisor and its worker, play in one job."""

    journal: str
    models: list[ModelSpec]
    attempts: list[Attempt]


class Job(Struct):
    number: int
    lanes: list[Lane]
    concurrency: int
    """This job's share of the requests in flight to each endpoint."""
    cores: int
    """Its share of the machine."""
    specs: dict[Path, RunSpec]
    sweep: Path
    options: SweepOptions
    cwd: Path
    import_folders: list[str]


def cut(
    runs: Sequence[OpenRun],
    sweep: Path,
    options: SweepOptions,
    workers: int,
    copies: Mapping[str, int | None],
) -> list[Job]:
    """Served models share jobs, so that all endpoints work at once. Those in process get their own."""
    served: list[Lane] = []
    groups = [served]
    for lane in _lanes(runs):
        served.append(lane) if any(model.address for model in lane.models) else groups.append([lane])

    specs = {run.folder: run.spec for run in runs}
    folders = [folder for folder in imported_folders if folder in sys.path]
    jobs: list[Job] = []
    for group in filter(None, groups):
        limits = [copies[model.identity] or workers for lane in group for model in lane.models]
        slices = min(workers, options.concurrency, *limits, max(len(lane.attempts) for lane in group))
        for index in range(slices):
            sliced = [replace(lane, attempts=lane.attempts[index::slices]) for lane in group]
            share = len(range(index, options.concurrency, slices))
            cores = max(1, len(range(index, cpu_count(), slices)))
            jobs.append(Job(len(jobs), sliced, share, cores, specs, sweep, options, Path.cwd(), folders))
    return jobs


def _lanes(runs: Sequence[OpenRun]) -> list[Lane]:
    lanes: dict[str, Lane] = {}
    attempts: dict[tuple[str, str, int], Attempt] = {}
    for run in runs:
        journal = run.spec.journal
        lane = lanes.setdefault(journal, Lane(journal, list(run.spec.models.values()), []))
        for task, repeat in run.episodes:
            if (key := (journal, task.id, repeat)) not in attempts:
                attempts[key] = Attempt(task.id, repeat, {})
                lane.attempts.append(attempts[key])
            attempts[key].tasks[run.folder] = task
    return list(lanes.values())

"""Playing jobs on joblib's workers. What is heavy is imported on use, so that they can be started early."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor

from tidegauge.pipeline.playing.lifetime import follow
from tidegauge.pipeline.playing.status import Status

if TYPE_CHECKING:
    from tidegauge.pipeline.playing.jobs import Job

# More are not started on a guess: the sweep may turn out to have few jobs.
MOST_STARTED_EARLY = 8

_LIKELY_MODULES = ("tidegauge.pipeline.playing.worker", "tidegauge.controllers.models.endpoint")
_starting: list[Thread] = []


def play_jobs(jobs: Sequence["Job"], workers: int) -> Status:
    """With one worker, jobs are played in this process."""
    from tidegauge.pipeline.playing.worker import play_job

    if workers == 1:
        return sum(map(play_job, jobs), Status())
    for thread in _starting:
        thread.join()
    # loky takes a loaded model for a leak, and retires its worker between jobs, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    # joblib would play a pool of one in this process, out of reach of a kill.
    size = workers if workers <= MOST_STARTED_EARLY else max(2, min(workers, len(jobs)))
    statuses = _on_workers(size, play_job, jobs)
    _dismiss()
    return sum(statuses, Status())


@contextmanager
def starting_early(overrides: Sequence[str]) -> Iterator[None]:
    """Workers import their modules while the parent composes and checks the cells.

    Their number is guessed from the command line. If the config says otherwise, joblib starts others.
    """
    typed = dict(override.partition("=")[::2] for override in overrides)
    n_jobs = typed.get("n_jobs", "2")
    workers = cpu_count() if n_jobs == "-1" else int(n_jobs) if n_jobs.isdecimal() else 0
    if "dry_run" in typed or "scheduler" in typed or not 1 < workers <= MOST_STARTED_EARLY:
        yield
        return

    def start() -> None:
        with suppress(Exception):  # Whatever is wrong will show when they are given their jobs.
            _on_workers(workers, _import, [_LIKELY_MODULES] * workers)

    thread = Thread(target=start, daemon=True)
    _starting.append(thread)
    thread.start()
    try:
        yield
    finally:
        _starting.pop().join()
        _dismiss()


def _on_workers(size: int, function: Callable[[Any], Any], arguments: Iterable[object]) -> list[Any]:
    threads = max(1, cpu_count() // size)
    with parallel_config("loky", inner_max_num_threads=threads, initializer=follow, initargs=(os.getpid(),)):
        return list(Parallel(size, batch_size=1, pre_dispatch="all")(map(delayed(function), arguments)))


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _dismiss() -> None:
    """Idle workers would keep their models loaded, and an old environment, for the next sweep."""
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)

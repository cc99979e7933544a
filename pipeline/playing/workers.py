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

from tidegauge.pipeline.planning.keys import flattened
from tidegauge.pipeline.playing.lifetime import follow
from tidegauge.pipeline.playing.status import Status

if TYPE_CHECKING:
    from tidegauge.pipeline.playing.jobs import Job

# More are not started on a guess: the sweep may turn out to have few jobs.
MOST_STARTED_EARLY = 8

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
def starting_early(config: dict[str, Any]) -> Iterator[None]:
    """Workers import their modules while the parent checks the cells."""
    workers = cpu_count() if config["n_jobs"] == -1 else config["n_jobs"]
    if (
        config["dry_run"]
        or config["scheduler"]
        or not (isinstance(workers, int) and 1 < workers <= MOST_STARTED_EARLY)
    ):
        yield
        return

    targets = (str(value) for key, value in flattened(config) if key.endswith("_target_"))
    ours = [target.rpartition(".")[0] for target in targets if target.startswith("tidegauge.")]

    def start() -> None:
        with suppress(Exception):  # Whatever is wrong will show when they are given their jobs.
            _on_workers(workers, _import, [["tidegauge.pipeline.playing.worker", *ours]] * workers)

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

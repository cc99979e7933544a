"""Playing jobs on joblib's workers: forks of this process where it has made some, or else loky's."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from joblib import Parallel, ParallelBackendBase, cpu_count, delayed, parallel_config
from joblib import wrap_non_picklable_objects as portable
from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.backend.utils import kill_process_tree
from threadpoolctl import threadpool_limits

from tidegauge.pipeline.planning.cell import Cell
from tidegauge.pipeline.planning.components import get_object
from tidegauge.pipeline.planning.keys import flattened
from tidegauge.pipeline.planning.settings import SweepOptions, split
from tidegauge.pipeline.playing.forks import Forks
from tidegauge.pipeline.playing.jobs import Job
from tidegauge.pipeline.playing.lifetime import follow
from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.playing.worker import play_job

# More are not started before the jobs are counted: there may be few.
MOST_FORKED = 32

_waiting: list[Forks] = []


def play_jobs(jobs: Sequence[Job], workers: int) -> Status:
    """With one worker, jobs are played in this process."""
    if workers == 1:
        return sum(map(play_job, jobs), Status())
    if _waiting:
        with _waiting.pop() as forks:
            return _play_on(_Forked(forks), workers, jobs)
    # loky takes a loaded model for a leak, and retires its worker between jobs, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    # joblib would play a pool of one in this process, out of reach of a kill.
    size = max(2, min(workers, len(jobs)))
    status = _play_on("loky", size, jobs, initializer=follow, initargs=(os.getpid(),))
    # Idle workers would keep their models loaded, and an old environment, for the next sweep.
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return status


@contextmanager
def forking_early(cells: Sequence[Cell]) -> Iterator[None]:
    """Fork the workers before any part is built, and so before the user's code can open or start anything."""
    options, _ = split(SweepOptions, cells[0].config)
    if options.dry_run or options.scheduler or not 1 < options.workers <= MOST_FORKED:
        yield
        return
    targets = {
        str(value) for cell in cells for key, value in flattened(cell.config) if key.endswith("._target_")
    }
    for target in targets:
        if target.startswith("tidegauge."):
            with suppress(Exception):  # Planning says what is wrong.
                get_object(target)
    with Forks(options.workers) as forks:
        _waiting[:] = [forks]
        try:
            yield
        finally:
            _waiting.clear()


def _play_on(backend: object, size: int, jobs: Sequence[Job], **options: object) -> Status:
    with parallel_config(backend, inner_max_num_threads=max(1, cpu_count() // size), **options):
        # A job that waited in a pipe could block the exit after its worker was killed.
        parallel = Parallel(size, batch_size=1, pre_dispatch="n_jobs")
        return sum(parallel(map(delayed(play_job), jobs)), Status())


class _Forked(ParallelBackendBase):  # type: ignore[misc]
    """joblib's own backend for forks never notices that one has died."""

    supports_retrieve_callback = supports_inner_max_num_threads = True

    def __init__(self, forks: Forks) -> None:
        super().__init__()
        self._forks = forks

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, batch: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        future = self._forks.submit(
            _on_threads, self.inner_max_num_threads, portable(batch, keep_wrapper=False)
        )
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def terminate(self) -> None:
        for process in self._forks.processes:
            if process.is_alive():
                kill_process_tree(process)


def _on_threads(count: int, work: Callable[[], Any]) -> Any:
    """NumPy is loaded already, and is told. PyTorch and the like will read the variables."""
    os.environ.update(dict.fromkeys(ParallelBackendBase.MAX_NUM_THREADS_VARS, str(count)))
    threadpool_limits(count)
    return work()

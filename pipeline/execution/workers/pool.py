"""joblib's workers, on this machine or on a Dask cluster. Every use of joblib's private modules is here."""

import gc
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import ProcessPoolExecutor, get_reusable_executor

from tidegauge.pipeline.execution.workers.filed_results import FiledResults
from tidegauge.pipeline.processes import ctrl_c_put_off, exit_with_parent

T = TypeVar("T")
R = TypeVar("R")


def worker_count(n_jobs: int) -> int:
    return int(cpu_count()) if n_jobs == -1 else n_jobs


@contextmanager
def local_workers(count: int) -> Iterator[None]:
    """`Parallel` then runs on new processes that end with the block, or for a count of 1 in this one."""
    threads = max(1, cpu_count() // count)
    # loky takes a loaded model for a leak, and retires its worker between jobs, which loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    with parallel_config(
        "loky",
        n_jobs=count,
        inner_max_num_threads=threads,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    ):
        yield
    if count > 1:  # Idle workers would keep their models loaded, and an old environment, for the next sweep.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


@contextmanager
def executor(count: int, *, forked: bool = False, results_in: Path | None = None) -> Iterator[Executor]:
    """Processes that end with the block. If `forked`, they start at once, with all that this one imported.

    That is left out where it is not safe: on a Mac, and beside another thread, which may hold a lock.
    Large results must come back through files, in the folder `results_in`.
    """
    is_safe = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork") if forked and is_safe else None
    pool = ProcessPoolExecutor(count, context=context, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        with ctrl_c_put_off():  # A fork would swallow it, and a pool that is half started cannot be ended.
            pool.submit(int)  # The first job starts them all, before the block can start a thread.
        yield FiledResults(pool, results_in) if results_in else pool
    finally:
        with suppress(Empty):  # loky would forget the waiting jobs, and then trip over their numbers.
            while True:
                pool._work_ids.get_nowait()
        feeder = pool._call_queue._thread
        pool.shutdown(kill_workers=True)
        if feeder:  # loky leaves this thread to end by itself, and while it lives the next pool cannot fork.
            feeder.join(1)


def _start_worker(parent: int) -> None:
    exit_with_parent(parent)
    gc.freeze()  # A scan of what was inherited would copy all of its memory.
    # A worker's death is seen when its end of a pipe closes, so no child of the user's code may hold that.
    multiprocessing.set_start_method("spawn", force=True)
    for descriptor in [int(each.name) for each in Path("/dev/fd").iterdir()]:
        with suppress(OSError):  # The listing's own is closed by now.
            os.set_inheritable(descriptor, descriptor <= 2)


class LocalWorkers:
    """Processes that last until they are closed, so that each stage of a sweep finds its models loaded."""

    def __init__(self, count: int) -> None:
        self._count, self._started = count, 0
        self._open = ExitStack()
        self._lone: Executor | None = None

    def map(self, function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
        """Even a lone job gets a process of its own, whose death the launch survives."""
        try:
            if self._count == 1:  # joblib would run the jobs in this process.
                self._lone = self._lone or self._open.enter_context(executor(1))
                return [self._lone.submit(function, job).result() for job in jobs]
            if (wanted := min(self._count, max(2, len(jobs)))) > self._started:
                self.close()
                self._open.enter_context(local_workers(wanted))
                self._started = wanted
            # A job that waited in a pipe could block the exit after its worker was killed.
            return list(Parallel(batch_size=1, pre_dispatch="n_jobs")(map(delayed(function), jobs)))
        except BaseException as error:
            self._lone, self._started = None, 0
            self._open.__exit__(type(error), error, error.__traceback__)
            raise

    def close(self) -> None:
        self._lone, self._started = None, 0
        self._open.close()


def call_apart(function: Callable[..., R], *arguments: object) -> R:
    """In a process of its own. If that dies, this raises BrokenExecutor."""
    with executor(1) as worker:
        return worker.submit(function, *arguments).result()


def map_on_dask(function: Callable[[T], R], jobs: Iterable[T], client: object) -> list[R]:
    from joblib._dask import DaskDistributedBackend

    class Remote(DaskDistributedBackend):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            """Given a cluster of one thread, joblib would play the jobs on this machine."""
            return max(2, int(super().effective_n_jobs(n_jobs)))

    with parallel_config(Remote(client=client)):
        return list(Parallel(-1, batch_size=1, pre_dispatch="all")(map(delayed(function), jobs)))

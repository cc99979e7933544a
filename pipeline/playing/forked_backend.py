"""joblib on workers that are already forked. Its own backend for forks never notices that one has died."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib import ParallelBackendBase, wrap_non_picklable_objects
from joblib.externals.loky.backend.utils import kill_process_tree
from threadpoolctl import threadpool_limits

from tidegauge.pipeline.playing.forks import Forks
from tidegauge.tasks.errors import UserError


class ForkedBackend(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = supports_inner_max_num_threads = True

    def __init__(self, forks: Forks) -> None:
        super().__init__()
        self._forks = forks

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, batch: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        portable = wrap_non_picklable_objects(batch, keep_wrapper=False)
        future = self._forks.submit(_work, portable, self.inner_max_num_threads)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def terminate(self) -> None:
        for process in self._forks.processes:
            if process.is_alive():
                kill_process_tree(process)


def _work(batch: Callable[[], Any], threads: int) -> Any:
    _settle_in(threads)
    try:
        return batch()
    except (UserError, OSError):
        raise
    except Exception as error:  # It may be of a class that cannot be pickled.
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def _settle_in(threads: int) -> None:
    """Undo what a fork inherits and a new process would not have."""
    # NumPy is loaded already, and has to be told. PyTorch and the like will read the variables.
    threadpool_limits(threads)
    os.environ.update(dict.fromkeys(ParallelBackendBase.MAX_NUM_THREADS_VARS, str(threads)))
    if luck := sys.modules.get("numpy.random"):
        luck.seed()
    # A fork of the worker would hold open the pipe by whose closing its death is seen.
    multiprocessing.set_start_method("spawn", force=True)
    # The pool terminates the others when one dies, and what they have started must go too.
    signal.signal(signal.SIGTERM, lambda *_: kill_process_tree(multiprocessing.current_process()))

"""Copies of this process. They start at once, with all that it has imported."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.process import BaseProcess

from tidegauge.pipeline.playing.lifetime import ctrl_c_put_off, follow


def can_fork() -> bool:
    """Only a command that has just started is safe to copy.

    A copy has none of the other threads, whether Python's or a numerical library's, and may wait for them
    forever. macOS's own libraries do not survive a fork at all.
    """
    return sys.platform == "linux" and threading.active_count() == 1 and "numpy" not in sys.modules


class Forks(ProcessPoolExecutor):
    """A pool whose processes are all made now, and killed when it is left."""

    def __init__(self, count: int) -> None:
        super().__init__(count, multiprocessing.get_context("fork"), follow, (os.getpid(),))
        others = set(multiprocessing.active_children())
        self.processes: set[BaseProcess] = set()
        try:
            # Python drops an exception that is raised in its hooks around a fork, and the sweep would go on.
            with ctrl_c_put_off():
                try:
                    self.submit(int)  # The first task makes them.
                finally:
                    self.processes = set(multiprocessing.active_children()) - others
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        self.shutdown()

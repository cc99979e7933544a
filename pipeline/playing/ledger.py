"""The sweep's cost cap, held across workers."""

import os
from array import array
from pathlib import Path

from tidegauge.pipeline.store.lines import Halt

_SLOT = array("d").itemsize


class Ledger:
    """A small file with one number for each job, which that job alone writes and every job reads.

    It is read before each request leaves, so the cap is passed by no more than the requests in flight.
    """

    def __init__(self, path: Path, job: int, cap: float) -> None:
        self._descriptor = os.open(path, os.O_RDWR)
        self._size = path.stat().st_size
        self._job = job
        self._cap = cap
        self._spent = array("d", os.pread(self._descriptor, _SLOT, job * _SLOT))

    @staticmethod
    def start(path: Path, jobs: int, spent_before: float) -> None:
        path.write_bytes(array("d", [0.0] * jobs + [spent_before]).tobytes())

    def check(self) -> None:
        spent = sum(array("d", os.pread(self._descriptor, self._size, 0)))
        if spent >= self._cap:
            raise Halt(f"The sweep reached its cost cap of ${self._cap:g}. Raise max_sweep_cost to go on.")

    def charge(self, cost: float) -> None:
        self._spent[0] += cost
        os.pwrite(self._descriptor, self._spent, self._job * _SLOT)

    def close(self) -> None:
        os.close(self._descriptor)

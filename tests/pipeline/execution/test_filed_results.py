import os
import signal
import threading
import time

import pytest

from tidegauge.pipeline.execution.workers.pool import executor


class SlowToArrive:
    def __reduce__(self):
        return time.sleep, (1,)


def die_soon_after_returning(size):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return bytes(size)


@pytest.mark.slow
def test_a_worker_that_dies_before_its_large_result_is_read_holds_nothing_up(tmp_path):
    with executor(1, results_in=tmp_path) as pool:
        pool.submit(SlowToArrive)
        assert pool.submit(die_soon_after_returning, 10**6).result(timeout=30) == bytes(10**6)
    assert not any(tmp_path.iterdir())

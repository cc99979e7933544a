"""The real command, killed in every way, against a server that fails."""

import asyncio
import os
import random
import resource
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest
from aiohttp import web

from tests.server import DROP, failure, wander
from tests.sweeps import finish, start

pytestmark = pytest.mark.slow

CONCURRENCY = 4
GRID = ["-m", "memory=full,none", "task=frozenlake", "task.limit=12", "max_turns=8"]
GRID += [f"concurrency={CONCURRENCY}", "name=s"]
FAULTS = [
    lambda: failure(500),
    lambda: failure(503),
    lambda: failure(429, headers={"Retry-After": "0"}),
    lambda: {"error": {"code": 502}},
    lambda: {"choices": []},
    lambda: web.Response(text='{"choices": [{"mess'),
    lambda: DROP,
]


class Faulty:
    """Fails a share of the requests, counts the replies that would be billed, and can be made to hold."""

    def __init__(self, share=0.0, seed=0):
        self.share, self.chance = share, random.Random(seed)
        self.billed = 0
        self.alarm, self.rang, self.holding = None, threading.Event(), False

    async def __call__(self, request):
        if self.chance.random() < self.share:
            return self.chance.choice(FAULTS)()
        self.billed += 1
        if self.alarm and self.billed >= self.alarm:
            self.rang.set()
            while self.holding:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.005)
        return wander(request)

    def start_until(self, more_replies, *arguments, hold=False):
        self.alarm, self.holding = self.billed + more_replies, hold
        self.rang.clear()
        process = start(*arguments)
        while not self.rang.wait(0.1):
            assert process.poll() is None, process.communicate()
        return process


@pytest.fixture
def clean(sweep, serve):
    server = serve()
    return sweep(*GRID[:-1], *server.settings, name="clean").outcome(), len(server.requests)


def assert_all_gone(processes):
    deadline = time.monotonic() + 20
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()
                time.sleep(0.05)


@pytest.mark.parametrize("seed", range(4))
def test_kills_at_random_moments_change_nothing_and_repeat_only_calls_in_flight(serve, clean, seed):
    outcome, calls = clean
    script, chance, kills = Faulty(0.1, seed), random.Random(seed), 3
    settings = [*GRID, *serve(script).settings]
    for _ in range(kills):
        process = script.start_until(
            chance.randint(1, calls // 4), *settings, f"n_jobs={chance.randint(1, 3)}"
        )
        family = psutil.Process(process.pid).children(recursive=True)
        chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        process.communicate()
        assert_all_gone(family)
    resumed = finish(start(*settings), "s")
    assert resumed.status == 0, resumed.err
    assert resumed.outcome() == outcome
    assert calls <= script.billed <= calls + kills * CONCURRENCY


@pytest.mark.parametrize(
    ("send", "number", "n_jobs"),
    [(os.killpg, signal.SIGINT, 2), (os.kill, signal.SIGTERM, 2), (os.kill, signal.SIGTERM, 1)],
)
def test_an_interrupted_sweep_reports_what_it_has_and_how_to_resume(
    sweep, serve, clean, send, number, n_jobs
):
    outcome, calls = clean
    script = Faulty()
    settings = [*GRID, *serve(script).settings, f"n_jobs={n_jobs}"]
    process = script.start_until(calls // 2, *settings, "mlflow.enabled=true", hold=True)
    family = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    stopped = finish(process, "s")
    assert_all_gone(family)
    assert (stopped.status, "Traceback" in stopped.err) == (3, False), stopped.err
    assert " ".join(settings) in stopped.err.splitlines()[-1]
    assert "Success" in stopped.out
    row = stopped.rows[0]
    assert 0 < int(row["scored"]) < int(row["planned"]) == 12
    assert float(row["success_rate_worst"]) < float(row["success_rate_best"])

    script.holding = False
    assert sweep(*settings).outcome() == outcome
    assert script.billed <= calls + CONCURRENCY


def test_a_dead_worker_is_replaced(serve, clean):
    outcome, calls = clean
    script = Faulty()
    process = script.start_until(calls // 2, *GRID, *serve(script).settings, hold=True)
    for _ in range(2):
        children = psutil.Process(process.pid).children()
        workers = [child for child in children if child.net_connections("tcp")]
        workers[0].kill()
        assert_all_gone(workers)
        script.alarm = script.billed + calls // 6
        script.rang.clear()
        assert script.rang.wait(60)
    script.holding = False
    launched = finish(process, "s")
    assert (launched.status, launched.err.count("A worker died")) == (0, 2), launched.err
    assert launched.outcome() == outcome
    assert script.billed <= calls + 2 * CONCURRENCY


def test_a_second_launch_is_refused_while_the_first_runs(sweep, serve):
    script = Faulty()
    settings = [*GRID, *serve(script).settings]
    first = script.start_until(3, *settings, hold=True)
    second = sweep(*settings)
    script.holding = False
    assert (second.status, "already running" in second.err) == (2, True)
    assert finish(first, "s").status == 0


@pytest.mark.parametrize("most_bytes", [2500, 20_000])
def test_a_disk_that_fills_up_stops_the_sweep_and_loses_nothing(sweep, serve, clean, most_bytes):
    """A limit on the size of files fails writes part way, as a full disk does."""
    outcome, calls = clean
    script = Faulty()
    settings = [*GRID, *serve(script).settings]
    limit = (most_bytes, most_bytes)
    full = finish(start(*settings, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)), "s")
    assert (full.status, "Cannot write" in full.err, "Traceback" in full.err) == (3, True, False), full.err
    assert sweep(*settings).outcome() == outcome
    assert script.billed <= calls + CONCURRENCY


def test_a_fifth_of_all_requests_failing_changes_no_metric(sweep, serve, clean):
    outcome, calls = clean
    script = Faulty(0.2)
    server = serve(script)
    launched = sweep(*GRID, *server.settings)
    assert (launched.status, script.billed) == (0, calls)
    assert len(server.requests) > 1.15 * calls
    assert launched.outcome() == outcome

"""A task that hangs, raises or crashes costs only its own episode."""

import asyncio
import re

import pytest

from tests.sweeps import finish, start

PARTS = """
import asyncio, ctypes, os, re, sys, time
from tidegauge import Step, Task

class World:
    rules = goal = "Say up."
    def __init__(self, bad):
        self.bad = bad
    {kind} reset(self, seed):
        if self.bad and {place!r} == "reset":
            {fault}
        return Step(observation="Here.", state="0")
    {kind} step(self, action):
        if self.bad and {place!r} == "step":
            {fault}
        return Step(observation="There.", state="1", solved=True)

class Worlds:
    def tasks(self):
        return [Task(f"t{{n}}", n in {bad}) for n in range({count})]
    def environment(self, task):
        return World(task.data)

class Up:
    def decide(self, scene):
        return "up"

{kind} agent(env):
    {fault}
"""
UP = ["controller=oracle", "controller._target_=parts.Up"]


@pytest.fixture
def worlds(home):
    def write(fault, bad, count=8, kind="def", place="step"):
        (home / "parts.py").write_text(PARTS.format(**locals()))
        (home / "conf/task").mkdir(parents=True)
        (home / "conf/task/worlds.yaml").write_text("_target_: parts.Worlds")
        return "task=worlds"

    return write


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("def", "time.sleep(600)"),
        ("def", "while True: pass"),
        ("async def", "await asyncio.sleep(600)"),
        ("async def", "time.sleep(600)"),
    ],
)
def test_a_step_that_hangs_is_named_with_its_line(sweep, worlds, kind, fault):
    launched = sweep(worlds(fault, {1, 2, 5}, kind=kind), *UP, "step_timeout=0.5", "concurrency=2")
    assert launched.endings == ["error" if n in (1, 2, 5) else "solved" for n in range(8)]
    expected = r"Task t5 hung for 0.5 s \(step_timeout\) in step\(\), at \S+parts.py, line 15."
    assert re.fullmatch(expected, launched.episodes()[5]["error"])


@pytest.mark.parametrize("fault", ["time.sleep(600)", "raise OSError('no disk')", "sys.exit(1)"])
def test_a_first_task_that_cannot_start_does_not_refuse_the_sweep(sweep, worlds, fault):
    launched = sweep(worlds(fault, {0}, place="reset"), *UP, "step_timeout=0.5")
    assert launched.endings == ["error", *["solved"] * 7]


@pytest.mark.parametrize(
    ("kind", "fault"), [("def", "time.sleep(600)"), ("async def", "await asyncio.sleep(600)")]
)
def test_an_agent_that_hangs_is_ended_too(sweep, worlds, kind, fault):
    settings = ["controller=oracle", "controller._target_=parts.agent", "step_timeout=0.5"]
    [episode] = sweep(worlds(fault, (), count=1, kind=kind), *settings).episodes()
    assert re.search(r"in agent\(\), at \S+parts.py, line 29", episode["error"])


def test_time_spent_waiting_for_the_model_is_no_hang(sweep, serve, worlds):
    server = serve(lambda _: asyncio.sleep(1.5, "<action>up</action>"))
    assert sweep(worlds("pass", (), count=1), *server.settings, "step_timeout=0.5").endings == ["solved"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("ctypes.string_at(0)", "SIGSEGV"),
        ("os._exit(7)", "(7)"),
        ("re.match('(a+)+$', 'a' * 99 + 'b')", "(1)"),
    ],
    ids=["segfault", "exit", "holds the interpreter"],
)
def test_a_task_that_crashes_its_process_is_named_and_the_others_are_played(serve, worlds, fault, cause):
    server = serve(lambda _: "<action>up</action>")
    settings = [worlds(fault, {24}, count=40), *server.settings, "step_timeout=1", "name=s"]
    launched = finish(start(*settings), "s")
    assert launched.endings == ["error" if n == 24 else "solved" for n in range(40)], launched.err
    error = launched.episodes()[24]["error"]
    assert (launched.status, "Task t24 crashed" in launched.err, cause in error) == (3, True, True), error
    assert "n_jobs" not in launched.err
    assert len(server.requests) <= 40 + 16


@pytest.mark.slow
@pytest.mark.parametrize(("place", "bad", "paid"), [("step", 2, 1), ("reset", 0, 0)])
def test_a_crash_is_survived_with_one_worker_and_its_calls_are_in_the_cost(serve, worlds, place, bad, paid):
    server = serve(lambda _: "<action>up</action>")
    settings = [worlds("ctypes.string_at(0)", {bad}, count=4, place=place), *server.settings, "n_jobs=1"]
    launched = finish(
        start(*settings, "concurrency=1", "model.input_price=1000", "model.output_price=0", "name=s"), "s"
    )
    assert launched.endings == ["error" if n == bad else "solved" for n in range(4)], launched.err
    assert (launched.status, int(launched.row["calls"]), len(server.requests)) == (3, 3 + paid, 3 + paid)
    assert float(launched.row["cost_usd"]) == pytest.approx(0.1 * (3 + paid))

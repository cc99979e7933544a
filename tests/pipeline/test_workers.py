"""The command forks its workers on Linux. A process that has done other work starts loky's."""

import json
import os
import resource
import signal
import sys
import time

import psutil
import pytest

from tests.sweeps import finish, start

SPY = """
import json, os, sys, threading
import numpy
from threadpoolctl import threadpool_info

IMPORTED_BY = os.getpid()
threading.Thread(target=threading.Event().wait, daemon=True).start()

class Spy:
    def decide(self, scene):
        return "give_up " + json.dumps({
            "heavy": sorted({"mlflow", "matplotlib", "pandas"} & set(sys.modules)),
            "own_import": IMPORTED_BY == os.getpid(),
            "threads": [int(os.environ["OMP_NUM_THREADS"]), threadpool_info()[0]["num_threads"]],
            "forked": any("run.py" in each for each in sys.orig_argv),
        })
"""


@pytest.mark.parametrize("fresh", [True, False])
def test_a_worker_is_light_has_its_share_of_cores_and_inherits_none_of_the_users_state(sweep, home, fresh):
    (home / "spy.py").write_text(SPY)
    workers = max(2, os.cpu_count())
    settings = ["controller=oracle", "controller._target_=spy.Spy", f"n_jobs={workers}", "task.limit=2"]
    if fresh:
        launched = finish(start(*settings, "name=s"), "s")
    else:
        import numpy  # noqa: F401

        launched = sweep(*settings)
    assert launched.status == 0, launched.err
    forked = fresh and sys.platform == "linux"
    for episode in launched.episodes():
        seen = json.loads(episode["turns"][0]["action"].removeprefix("give_up "))
        assert seen == {"heavy": [], "own_import": True, "threads": [1, 1], "forked": forked}


def test_more_jobs_than_forks_give_the_same_episodes(sweep, serve):
    grid = ["-m", *serve().settings, "controller=llm,random", "memory=full,none", "task.limit=7"]
    assert finish(start(*grid, "name=forks"), "forks").outcome() == sweep(*grid).outcome()


@pytest.mark.parametrize(
    ("mistake", "message"), [("memroy=none", "Did you mean 'memory'"), ("n_jobs=x", "n_jobs")]
)
def test_a_mistake_found_in_another_process_is_told_in_one_line(home, mistake, message):
    launched = finish(start(mistake), "s")
    assert (launched.status, len(launched.err.splitlines())) == (2, 1), launched.err
    assert message in launched.err


@pytest.mark.slow
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_command_stopped_while_hydra_composes_leaves_no_process(home, send, number):
    process = start("-m", "controller=random", "seed=range(9000)", "dry_run=true")
    while not psutil.Process(process.pid).children():
        time.sleep(0.05)
    time.sleep(1)
    send(process.pid, number)
    # The pipes close only when the copy has gone too.
    assert "Traceback" not in process.communicate(timeout=30)[1]


@pytest.mark.slow
def test_a_shells_low_limit_on_open_files_does_not_fail_episodes(home, serve):
    limit = 64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    settings = [*serve().settings, "task=frozenlake", "max_turns=2", "concurrency=100", "name=s"]
    process = start(*settings, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    launched = finish(process, "s")
    assert (launched.status, launched.row["scored"]) == (0, "100"), launched.err


@pytest.mark.slow
def test_a_reader_that_leaves_early_costs_no_result(home):
    process = start("controller=random", "task.limit=2", "name=s")
    process.stdout.close()
    process.stderr.close()
    assert process.wait(120) == 0
    assert (home / "outputs/s/report.html").exists()

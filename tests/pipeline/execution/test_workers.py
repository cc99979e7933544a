import json
import os
import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.pipeline.execution.test_interruptions import assert_all_gone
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
        })
"""


def test_a_worker_is_light_has_its_share_of_cores_and_inherits_none_of_the_users_state(sweep, home):
    (home / "spy.py").write_text(SPY)
    workers = max(2, os.cpu_count())
    settings = ["controller=oracle", "controller._target_=spy.Spy", f"n_jobs={workers}", "task.limit=2"]
    launched = sweep(*settings)
    assert launched.status == 0, launched.err
    for episode in launched.episodes():
        seen = json.loads(episode["turns"][0]["action"].removeprefix("give_up "))
        assert seen == {"heavy": [], "own_import": True, "threads": [1, 1]}


@pytest.mark.parametrize(
    ("mistake", "message"), [("memroy=none", "Did you mean 'memory'"), ("n_jobs=x", "n_jobs")]
)
def test_the_real_command_tells_a_mistake_in_one_line(home, mistake, message):
    launched = finish(start(mistake), "s")
    assert (launched.status, len(launched.err.splitlines())) == (2, 1), launched.err
    assert message in launched.err


DYING = """
import multiprocessing, os, subprocess, time
from pathlib import Path

class Dying:
    def decide(self, scene):
        if not Path("died").exists():
            try:
                Path("first").touch(exist_ok=False)
            except FileExistsError:
                child = multiprocessing.Process(target=wait_for, args=["over"])
                child.start()
                os.system("until [ -e over ]; do sleep 0.1; done &")
                wait_for("sleeper")
                Path("died").touch()
                os._exit(1)
            Path("pid").write_text(str(subprocess.Popen(["sleep", "300"]).pid))
            Path("sleeper").touch()
            time.sleep(300)
        return "give_up"

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.05)
"""


@pytest.mark.slow
def test_a_death_is_seen_past_the_workers_own_child_and_ends_the_children_of_the_others(home):
    (home / "dying.py").write_text(DYING)
    process = start("controller=oracle", "controller._target_=dying.Dying", "task.limit=2", "name=s")
    try:
        deadline = time.monotonic() + 90
        while not (home / "outputs/s/results.csv").exists():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    finally:
        (home / "over").touch()
        if not (home / "outputs/s/results.csv").exists():
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(psutil.NoSuchProcess):
        assert_all_gone([psutil.Process(int((home / "pid").read_text()))])
    assert finish(process, "s").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("plugin", [False, True])
def test_the_users_code_finds_hydra_and_its_plugins_set_up_and_can_print(home, plugin):
    (home / "asking.py").write_text(
        "import os\n"
        "class Asking:\n"
        "    def rehearse(self, scene):\n"
        "        from hydra.utils import get_original_cwd\n"
        "        print('Started in', get_original_cwd())\n"
        "    def decide(self, scene):\n"
        "        self.rehearse(scene)\n"
        "        print('Plugged:', os.environ.get('PLUGGED'))\n"
        "        return 'give_up'\n"
    )
    if plugin:
        (home / "hydra_plugins").mkdir()
        (home / "hydra_plugins/mine.py").write_text("import os\nos.environ['PLUGGED'] = 'yes'\n")
    environment = os.environ | {"PYTHONPATH": str(home), "PYTHONUNBUFFERED": ""}
    settings = ["controller=oracle", "controller._target_=asking.Asking", "task.limit=2", "name=s"]
    launched = finish(start(*settings, env=environment), "s")
    assert f"Started in {home}" in launched.out, launched.err
    assert launched.out.count(f"Plugged: {'yes' if plugin else None}") == 2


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

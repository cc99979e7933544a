import asyncio
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from tests.containers import IMAGE, require_podman
from tests.sweeps import ROOT
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.sandbox.containers.engine import Engine
from tidegauge.tasks.sandbox.containers.sandbox import ContainerSandbox
from tidegauge.tasks.sandbox.contract import SandboxError
from tidegauge.tasks.sandbox.limits import Limits
from tidegauge.tasks.sandbox.local.sandbox import LocalSandbox

PODMAN = pytest.param("podman", marks=pytest.mark.slow)
every_kind = pytest.mark.parametrize("kind", ["bubblewrap", "none", PODMAN])
isolating = pytest.mark.parametrize("kind", ["bubblewrap", PODMAN])

FORKS = b"""
import os, time
made = 0
try:
    for _ in range(30):
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
        made += 1
except BlockingIOError:
    pass
print(made)
"""


def sandbox(kind, **limits):
    if kind != "podman":
        return LocalSandbox(kind, Limits(**limits))
    require_podman()
    return ContainerSandbox(Engine(kind), Limits(**limits), image=IMAGE)


async def run_all(box, *commands, files=None):
    try:
        return [await box.run(command, files or {}) for command in commands]
    finally:
        await box.close()


def run(command, files=None, kind="bubblewrap", **limits):
    return asyncio.run(run_all(sandbox(kind, **limits), command, files=files))[0]


def python(source, kind="bubblewrap", **limits):
    return run("exec python main.py", {"main.py": source.encode()}, kind, **limits)


class Sleepers:
    """Two processes that can be found from outside, one of them in a session of its own."""

    def __init__(self):
        self.seconds = f"30.{uuid.uuid4().int % 10**12}"
        self.command = f"setsid sleep {self.seconds} & sleep {self.seconds}"

    def count(self):
        return sum(
            each.info["cmdline"] == ["sleep", self.seconds] for each in psutil.process_iter(["cmdline"])
        )

    def become(self, count):
        deadline = time.monotonic() + 15
        while self.count() != count and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.count() == count


@every_kind
def test_a_command_changes_a_copy_of_the_workspace(kind):
    files = {"a/b.bin": b"\xff\0", "old": b""}
    ran = run("rm old; cp a/b.bin new; mkdir __pycache__; touch __pycache__/x; pwd; exit 3", files, kind)
    assert (ran.status, ran.output, ran.timed_out) == (3, "/sandbox/workspace\n", False)
    assert ran.files == {"a/b.bin": b"\xff\0", "new": b"\xff\0"}
    assert "old" in files


@every_kind
def test_python_has_none_of_our_environment(kind, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "hush")
    monkeypatch.setenv("https_proxy", "http://me:hush@127.0.0.1:1")
    ran = python("import os, sys; print(sys.prefix, 'hush' in str(os.environ))", kind)
    assert ran.output == f"{'/usr' if kind == 'podman' else sys.prefix} False\n"


@isolating
def test_a_listener_outside_cannot_be_reached(kind):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ran = python(f"import socket; socket.create_connection({listener.getsockname()}, 2)", kind)
    assert "ConnectionRefusedError" in ran.output


@isolating
def test_files_outside_cannot_be_seen(kind, tmp_path):
    (tmp_path / "secret").write_text("hush")
    ran = run(f"cat {tmp_path}/secret; cat {__file__}", kind=kind)
    assert ran.output.count("No such file") == 2


@isolating
def test_only_scratch_folders_can_be_written(kind):
    folders = ["/", "/dev", "/run", "/usr/bin", f"{sys.prefix}/lib", "/tmp", "."]
    ran = python(f"import os; print([each for each in {folders} if os.access(each, os.W_OK)])", kind)
    assert ran.output == "['/tmp', '.']\n"


@isolating
def test_nothing_lasts_from_one_command_to_the_next(kind):
    places = "/tmp/a /dev/shm/a ../a a"
    leaves = f"mkdir {places}; chmod 0 {places}; setsid sleep 60 &"
    _, looked = asyncio.run(
        run_all(sandbox(kind), leaves, f"ls -d {places} 2>&-; grep -l slee[p] /proc/*/comm")
    )
    assert looked.output == ""


def test_an_installed_copy_and_the_project_around_the_environment_are_masked(tmp_path):
    project = tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project], check=True, umask=0o022)
    (packages,) = project.glob("lib/*/site-packages")
    (packages / "tidegauge").mkdir()
    for folder in (project, packages, packages / "tidegauge"):
        (folder / "note").write_text(f"{folder.name}\n")
    command = f"cat {project}/note {packages}/note {packages}/tidegauge/note 2>/dev/null"
    script = (
        "import asyncio; from tidegauge.tasks.sandbox.local.sandbox import LocalSandbox;"
        "box = LocalSandbox(); box.check();"
        f"print(asyncio.run(box.run({command!r}, {{}})).output)"
    )
    # pytest reaches this environment only through PYTHONPATH.
    path = os.pathsep.join([str(Path(__file__).parents[3]), *sys.path])
    seen = subprocess.check_output(
        [project / "bin/python", "-c", script], env=os.environ | {"PYTHONPATH": path}
    )
    assert seen.split() == [b"site-packages"]


@isolating
def test_there_are_no_capabilities_and_none_to_gain(kind):
    ran = run("grep -E 'Cap(Eff|Prm|Amb|Bnd)|NoNewPrivs' /proc/self/status", kind=kind)
    assert [int(line.split()[1], 16) for line in ran.output.splitlines()] == [0, 0, 0, 0, 1]


def test_bubblewrap_allows_no_new_user_namespace():
    assert run("unshare -U true").status == 1


@isolating
def test_the_command_cannot_reach_the_process_that_reports_on_it(kind):
    ran = run("kill -INT $PPID; kill -KILL $PPID; echo forged > /proc/$PPID/fd/1", kind=kind)
    assert "Permission denied" in ran.output


@every_kind
def test_a_timeout_kills_the_whole_tree(kind):
    sleepers = Sleepers()
    ran = run(sleepers.command, kind=kind, seconds=0.3)
    assert ran.timed_out and "limit of 0.3 seconds" in ran.output
    assert sleepers.count() == 0


@every_kind
def test_cancelling_kills_the_whole_tree(kind):
    sleepers = Sleepers()

    async def cancel():
        running = asyncio.create_task(run_all(sandbox(kind), sleepers.command))
        assert await asyncio.to_thread(sleepers.become, 2)
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(cancel())
    assert sleepers.become(0)


@every_kind
def test_killing_our_process_kills_the_whole_tree(kind, tmp_path):
    sleepers = Sleepers()
    run("true", kind=kind)
    script = f"import runpy; runpy.run_path({__file__!r})['run']({sleepers.command!r}, kind={kind!r})"
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, cwd=ROOT
    ) as ours:
        assert sleepers.become(2)
        ours.kill()
    assert sleepers.become(0)


@every_kind
def test_one_process_is_limited_in_memory(kind):
    assert "MemoryError" in python("bytearray(200 * 2**20)", kind, memory_mb=100).output


@every_kind
def test_all_processes_together_are_limited_in_memory(kind):
    ran = python(
        "import os, time; os.fork(); os.fork(); x = b'x' * 40 * 2**20; time.sleep(20)", kind, memory_mb=100
    )
    assert "limit of 100 MB" in ran.output


@isolating
def test_processes_are_limited(kind):
    assert python(FORKS.decode(), kind, processes=12).output == "11\n"


def test_processes_are_limited_without_bubblewrap_too():
    assert "limit of 8 processes" in python(FORKS.decode() + "time.sleep(20)", "none", processes=8).output


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
def test_processes_are_limited_for_an_ordinary_user():
    interpreter = "/usr/bin/python3"
    if not Path(interpreter).exists():
        pytest.skip("needs an interpreter that an ordinary user can reach")
    script = f"""
import asyncio, os, sys
from tidegauge.tasks.sandbox import job, limits, shown
from tidegauge.tasks.sandbox.local import sandbox, view
job.init_source(), job.ThreadPoolExecutor
box = sandbox.LocalSandbox(limits=limits.Limits(processes=8))
sys.executable, view._interpreter, shown._our_own = {interpreter!r}, tuple, tuple
os.chdir("/"); os.setgid(65534); os.setuid(65534)
print(asyncio.run(box.run("exec python main.py", {{"main.py": {FORKS!r}}})).output)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"7"]


@every_kind
def test_a_file_is_limited_in_size(kind):
    assert len(run("head -c 3000000 /dev/zero > big", kind=kind, file_mb=1).files["big"]) == 2**20


@isolating
@pytest.mark.parametrize("folder", [".", "/tmp", "/dev/shm"])
def test_the_disk_is_limited(folder, kind):
    assert "No space left" in run(f"head -c 3000000 /dev/zero > {folder}/big", kind=kind, disk_mb=2).output


@every_kind
def test_output_keeps_its_start_and_its_end(kind):
    output = run("seq 100000", kind=kind, output_kb=1).output
    assert output.startswith("1\n2\n") and output.endswith("100000\n") and "left out" in output
    assert len(output) < 1100


@every_kind
def test_only_regular_files_come_back(kind, tmp_path):
    (tmp_path / "secret").write_text("hush")
    ran = run(f"ln -s {tmp_path}/secret a; ln -s {tmp_path} b; mkfifo c; echo > d; chmod 0 d .", kind=kind)
    assert ran.files == {"d": b"\n"}
    assert "3 not kept" in ran.output


@isolating
def test_a_workspace_replaced_by_a_link_is_not_followed(kind):
    assert run("cd ..; mv workspace moved; ln -s moved workspace", {"a": b""}, kind).files == {}


@isolating
def test_new_files_do_not_crowd_out_the_old(kind):
    ran = run("seq 2100 | xargs touch", {"z.py": b"kept"}, kind)
    assert len(ran.files) == 2000 and ran.files["z.py"] == b"kept"
    assert "101 not kept" in ran.output


@pytest.mark.parametrize("path", ["../a", "/a", "a/../../b", "a\0"])
def test_a_path_cannot_leave_the_workspace(path):
    with pytest.raises(SandboxError, match="not a path inside"):
        run("true", {path: b""})


def test_runs_take_turns_on_the_cores_under_any_event_loop(monkeypatch):
    monkeypatch.setenv("TIDEGAUGE_CORES", "1")
    box = LocalSandbox()

    async def two():
        return await asyncio.gather(*(box.run("date +%s%N; sleep 0.05; date +%s%N", {}) for _ in range(2)))

    for _ in range(2):
        times = [int(stamp) for ran in asyncio.run(two()) for stamp in ran.output.split()]
        assert times == sorted(times)


@pytest.mark.parametrize(
    ("version", "restricted", "advice"),
    [
        (None, "0", "apt install bubblewrap"),
        ("0.6.1", "0", "This is bubblewrap 0.6, .* conda-forge bubblewrap"),
        ("0.9.0", "1", "AppArmor .* profile bwrap /.*/bwrap flags=.*apparmor_parser -r"),
        ("0.11.0", "0", "user.max_user_namespaces"),
    ],
)
def test_without_a_working_bubblewrap_the_advice_fits_the_cause(
    version, restricted, advice, tmp_path, monkeypatch
):
    if version:
        (tmp_path / "bwrap").write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap {version}')
        (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text(restricted)
    monkeypatch.setattr("tidegauge.tasks.sandbox.local.advice.APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=rf"(?s){advice}.*task\.sandbox=podman.*task\.sandbox=none"):
        LocalSandbox().check()
    with pytest.raises(SandboxError):
        run("true")
    LocalSandbox("none").check()

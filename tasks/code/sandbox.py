"""Runs model-written code on a fresh copy of a workspace. docs/reference/sandbox.md describes the limits."""

import asyncio
import marshal
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct

from tidegauge.tasks.code.problem import CLUTTER, MAX_BYTES, MAX_FILES, MAX_PATH_BYTES, Files, is_plain_path
from tidegauge.tasks.code.sandbox_advice import advice
from tidegauge.tasks.code.sandbox_view import PACKAGES, mounts, stray_packages
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.settings import Count, Positive, configurable

ROOT = "/sandbox"
WORKSPACE = f"{ROOT}/workspace"

_MB = 2**20
_NOBODY = 65534
_GRACE_SECONDS = 60


class SandboxError(Exception):
    """The sandbox itself broke, which says nothing about the code in it."""


@configurable
class Limits:
    seconds: Positive = 60
    """Wall time of one command or one whole test run."""
    test_seconds: Positive = 5
    """CPU time of one test."""
    memory_mb: Count = 1024
    processes: Count = 64
    file_mb: Count = 16
    disk_mb: Count = 128
    output_kb: Count = 64


class Ran(Struct, frozen=True):
    status: int
    output: str
    timed_out: bool
    files: Files
    channel: str = ""
    """What the command wrote to file descriptor 3."""


class Report(Struct):
    """What the sandbox's first process says. It has no status while the command is still running."""

    files: dict[str, bytes]
    status: int | None = None
    stopped: str | None = None
    output: str = ""
    channel: str = ""
    dropped: int = 0
    examples: list[str] = []


class Sandbox:
    """`shown` is readable, as the system and the interpreter are. `private` stays unseen even inside them."""

    def __init__(
        self,
        kind: Literal["bubblewrap", "none"] = "bubblewrap",
        limits: Limits | None = None,
        private: Sequence[Path] = (),
        shown: Sequence[Path] = (),
    ) -> None:
        self.kind = kind
        self.limits = limits or Limits()
        self.private = private
        self._shown = shown
        self._isolated = kind != "none"

    def check(self) -> None:
        """Refuse, before anything is paid for, a sandbox in which pytest cannot start."""
        try:
            ran = self._execute([sys.executable, "-c", "import pytest"], {}, {}, False, Event())
        except SandboxError as error:
            raise UserError(f"{error}\n{advice()}" if self._isolated else str(error)) from error
        if ran.status:
            raise UserError(
                f"pytest cannot start in the sandbox: {_last_line(ran.output)}\n"
                "Check the sandbox's limits, and that every user may read this Python installation."
            )

    async def run(self, command: str, files: Files) -> Ran:
        """Run a shell command in a copy of `files`."""
        return await self.execute(["/bin/sh", "-c", command], files, gather=True)

    async def execute(
        self, argv: Sequence[str], files: Files, *, beside: Files | None = None, gather: bool = False
    ) -> Ran:
        """Run a program. `beside` goes in the workspace's parent, whose `site` folder is on Python's path."""
        cancelled = Event()
        pool = _pool(os.getpid(), int(os.environ.get("TIDEGAUGE_CORES") or os.cpu_count() or 1))
        try:
            return await asyncio.wrap_future(
                pool.submit(self._execute, argv, dict(files), beside or {}, gather, cancelled)
            )
        finally:
            cancelled.set()

    def _execute(
        self, argv: Sequence[str], files: Files, beside: Files, gather: bool, cancelled: Event
    ) -> Ran:
        try:
            with ExitStack() as stack:
                job: dict[str, Any] = self.job(argv, files, beside, stack) | {"gather": gather}
                return self.outcome(self._wait(*self.start(job, stack), cancelled), job["root"])
        except OSError as error:
            raise SandboxError(f"The sandbox could not run: {error}") from error

    def _wait(self, process: subprocess.Popen[bytes], lifeline: BinaryIO, cancelled: Event) -> Report:
        deadline = time.monotonic() + self.limits.seconds + _GRACE_SECONDS
        while time.monotonic() < deadline:
            if cancelled.is_set():
                lifeline.close()
            with suppress(subprocess.TimeoutExpired):
                return _read_report(*process.communicate(timeout=0.1))
        raise SandboxError("The sandbox stopped answering.")

    def outcome(self, report: Report, root: str) -> Ran:
        output = "\n".join(filter(None, (report.output.replace(root, ROOT), *self._notes(report))))
        timed_out = report.stopped == "time"
        return Ran(report.status or 0, output, timed_out, report.files, report.channel.replace(root, ROOT))

    def job(self, argv: Sequence[str], files: Files, beside: Files, stack: ExitStack) -> dict[str, Any]:
        """What `sandbox_init.py` is told."""
        if unsafe := [path for path in files if not is_plain_path(path)]:
            raise SandboxError(f"{unsafe[0]!r} is not a path inside the workspace.")
        root = ROOT
        if not self._isolated:
            scratch = TemporaryDirectory(prefix="tidegauge-", ignore_cleanup_errors=True)
            root = os.path.realpath(stack.enter_context(scratch))
        python = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'.encode()
        packages = [PACKAGES] if self._isolated else sorted({str(each.parent) for each in stray_packages()})
        return {
            "argv": list(argv),
            "root": root,
            "files": {
                "bin/python": python,
                "bin/python3": python,
                "bin/pytest": b'#!/bin/sh\nexec python -m pytest "$@"\n',
                # pytest looks upwards for its configuration, and stops here.
                "pytest.ini": b"[pytest]\n",
                **beside,
                **{f"workspace/{path}": files[path] for path in sorted(files)},
            },
            "environment": {
                "PATH": f"{root}/bin:/usr/local/bin:/usr/bin:/bin",
                "HOME": f"{root}/tmp",
                "TMPDIR": f"{root}/tmp",
                "USER": "sandbox",
                "LANG": "C.UTF-8",
                "TZ": "UTC",
                "PYTHONPATH": ":".join([f"{root}/site", *packages]),
                "PYTHONHASHSEED": "0",
                "PYTHONDONTWRITEBYTECODE": "1",
                "PYTHONUNBUFFERED": "1",
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                # By default both grow with the number of cores, and would use up the limits.
                "MALLOC_ARENA_MAX": "2",
                "OMP_NUM_THREADS": "1",
            },
            "folder": "workspace",
            "confined": True,
            "service": False,
            "isolated": self._isolated,
            "user": _NOBODY if self._isolated and os.getuid() == 0 else None,
            "seconds": self.limits.seconds,
            "processes": self.limits.processes,
            "memory_bytes": self.limits.memory_mb * _MB,
            "file_bytes": self.limits.file_mb * _MB,
            "output_bytes": self.limits.output_kb * 1024,
            "max_files": MAX_FILES,
            "max_bytes": MAX_BYTES,
            "max_path_bytes": MAX_PATH_BYTES,
            "clutter": CLUTTER,
        }

    def start(
        self, job: dict[str, Any], stack: ExitStack, stdout: int = subprocess.PIPE
    ) -> tuple[subprocess.Popen[bytes], BinaryIO]:
        """The sandbox ends itself when its lifeline closes, which even a SIGKILL of this process does."""
        lifeline, held = _pipe(stack)
        inherited = [lifeline]
        command = list(self._bubblewrap) if self._isolated else []
        if job["user"]:
            (info, info_sink), (blocker, opener) = _pipe(stack), _pipe(stack)
            inherited += (info_sink, blocker)
            command += ("--info-fd", str(info_sink.fileno()), "--userns-block-fd", str(blocker.fileno()))
        with TemporaryFile() as stdin:
            stdin.write(marshal.dumps(job | {"lifeline": lifeline.fileno()}))
            stdin.seek(0)
            process = subprocess.Popen(
                [*command, sys.executable, "-I", "-S", "-X", "utf8", "-c", _init_source()],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                pass_fds=[each.fileno() for each in inherited],
                env={},
                start_new_session=True,
            )
        stack.enter_context(process)
        stack.callback(process.kill)
        for each in inherited:
            each.close()
        if job["user"]:
            with info, opener:
                _map_users(info)
        return process, held

    @cached_property
    def _bubblewrap(self) -> list[str]:
        if not (program := shutil.which("bwrap")):
            raise SandboxError("Model-written code runs under bubblewrap, which is missing.")
        arguments = [program, "--unshare-all", "--unshare-user", "--as-pid-1"]
        arguments += ("--die-with-parent", "--new-session", "--hostname", "sandbox", "--cap-drop", "ALL")
        if os.getuid() == 0:
            # No process limit binds root. The first process spends these on becoming `nobody`.
            for capability in ("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_SYS_RESOURCE"):
                arguments += ("--cap-add", capability)
        else:
            arguments.append("--disable-userns")
        arguments += ("--proc", "/proc", "--dev", "/dev")
        for folder in (ROOT, "/tmp", "/dev/shm"):
            arguments += ("--perms", "1777", "--size", str(self.limits.disk_mb * _MB), "--tmpfs", folder)
        return [
            *arguments,
            *mounts(self.private, self._shown),
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            "/",
        ]

    def _notes(self, report: Report) -> list[str]:
        limits = {
            "time": f"{self.limits.seconds:g} seconds",
            "memory": f"{self.limits.memory_mb} MB of memory",
            "processes": f"{self.limits.processes} processes",
        }
        notes = [f"[Stopped at the limit of {limits[report.stopped]}.]"] if report.stopped in limits else []
        if report.dropped:
            notes.append(
                f"[{report.dropped} not kept, such as {', '.join(report.examples)}: a workspace holds only "
                f"regular files, at most {MAX_FILES} and {MAX_BYTES // _MB} MB in all.]"
            )
        return notes


@cache
def _pool(process: int, cores: int) -> ThreadPoolExecutor:
    """One for each process, whatever its event loops. A forked child has none of its parent's threads."""
    return ThreadPoolExecutor(cores, thread_name_prefix="sandbox")


@cache
def _init_source() -> str:
    return Path(__file__).with_name("sandbox_init.py").read_text(encoding="utf-8")


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return stack.enter_context(os.fdopen(source, "rb")), stack.enter_context(os.fdopen(sink, "wb"))


def _map_users(info: BinaryIO) -> None:
    """Give the new user namespace a second user. bubblewrap itself maps only the one who starts it."""
    if described := info.read():
        child = msgspec.json.decode(described)["child-pid"]
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{child}/{name}").write_text(f"0 0 1\n{_NOBODY} {_NOBODY} 1\n")


def _read_report(stdout: bytes, stderr: bytes) -> Report:
    try:
        return msgspec.json.decode(stdout, type=Report)
    except msgspec.DecodeError:
        raise broken(stderr) from None


def broken(stderr: bytes) -> SandboxError:
    return SandboxError(f"The sandbox broke: {_last_line(stderr.decode(errors='replace'))}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "it ended without a word"

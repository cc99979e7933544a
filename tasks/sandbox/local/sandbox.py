"""The sandbox that bubblewrap makes of this machine, and the temporary folder that can stand in for it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO, Literal

import msgspec

from tidegauge.tasks.common.blocking import run_to_end
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.sandbox import job as jobs
from tidegauge.tasks.sandbox.contract import ROOT, Guest, Ran, Sandbox, SandboxError
from tidegauge.tasks.sandbox.files import Files
from tidegauge.tasks.sandbox.job import NOBODY, Job, Layout, Started, pipe
from tidegauge.tasks.sandbox.limits import MB, Limits
from tidegauge.tasks.sandbox.local.advice import advice
from tidegauge.tasks.sandbox.local.service import LocalService
from tidegauge.tasks.sandbox.local.view import mounts, stray_packages
from tidegauge.tasks.sandbox.shown import PACKAGES


class LocalSandbox(Sandbox):
    """`shown` is readable, as the system and the interpreter are. `private` stays unseen even inside them."""

    def __init__(
        self,
        kind: Literal["bubblewrap", "none"] = "bubblewrap",
        limits: Limits | None = None,
        private: Sequence[Path] = (),
        shown: Sequence[Path] = (),
    ) -> None:
        self.limits = limits or Limits()
        self._private, self._shown = private, shown
        self._isolated = kind != "none"

    def check(self) -> None:
        try:
            ran = run_to_end(self.execute([sys.executable, "-c", "import pytest"], {}))
        except SandboxError as error:
            raise UserError(f"{error}\n{advice()}" if self._isolated else str(error)) from error
        if ran.status:
            raise UserError(
                f"pytest cannot start in the sandbox: {jobs.last_line(ran.output)}\n"
                "Check the sandbox's limits, and that every user may read this Python installation."
            )

    def for_episode(self, image: str | None) -> "LocalSandbox":
        if image:
            raise UserError(f"The task needs the image {image}. Set task.sandbox=podman or docker.")
        return self

    async def execute(
        self, argv: Sequence[str], files: Files, *, beside: Files | None = None, gather: bool = False
    ) -> Ran:
        with ExitStack() as stack:
            job = self._job(argv, files, beside or {}, stack) | {"gather": gather}
            return await jobs.carry_out(job, self._start, self.limits)

    def service(self, guest: Guest, files: Files | None) -> LocalService:
        """With no `files` the program is not confined: it runs in our folder, and only ends with us."""
        guest, confined = guest.kept_from(self._private), files is not None
        isolated = self._isolated or guest.insists
        own = LocalSandbox("bubblewrap" if isolated else "none", guest.limits, guest.hidden, guest.shown)

        def describe(stack: ExitStack) -> Job:
            with ExitStack() as unused:
                job = own._job([], files or {}, {}, stack if confined else unused)
            folder = job["folder"] if confined else "."
            return job | {"service": True, "confined": confined, "gather": confined, "folder": folder}

        return LocalService(describe, own._start, guest.limits, confined)

    async def close(self) -> None:
        """Each command had a sandbox of its own, which ended with it."""

    def _job(self, argv: Sequence[str], files: Files, beside: Files, stack: ExitStack) -> Job:
        if self._isolated:
            job = jobs.describe(argv, files, beside, Layout(sys.executable, [PACKAGES]), self.limits)
            return job | {"own_users": True, "user": NOBODY if os.getuid() == 0 else None}
        scratch = stack.enter_context(TemporaryDirectory(prefix="tidegauge-", ignore_cleanup_errors=True))
        packages = sorted({str(each.parent) for each in stray_packages()})
        layout = Layout(sys.executable, packages, os.path.realpath(scratch))
        return jobs.describe(argv, files, beside, layout, self.limits)

    def _start(self, job: Job, stack: ExitStack, stdout: int = subprocess.PIPE) -> Started:
        lifeline, held = pipe(stack)
        inherited = [lifeline]
        command = list(self._bubblewrap) if self._isolated else []
        if job["user"]:
            (info, info_sink), (blocker, opener) = pipe(stack), pipe(stack)
            inherited += (info_sink, blocker)
            command += ("--info-fd", str(info_sink.fileno()), "--userns-block-fd", str(blocker.fileno()))
        with TemporaryFile() as stdin:
            stdin.write(jobs.encoded(job | {"lifeline": lifeline.fileno()}))
            stdin.seek(0)
            process = subprocess.Popen(
                [*command, *jobs.init_command(sys.executable)],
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
        return Started(process, held)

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
            arguments += ("--perms", "1777", "--size", str(self.limits.disk_mb * MB), "--tmpfs", folder)
        arguments += mounts(self._private, self._shown)
        return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def _map_users(info: BinaryIO) -> None:
    """Give the new user namespace a second user. bubblewrap itself maps only the one who starts it."""
    if described := info.read():
        child = msgspec.json.decode(described)["child-pid"]
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{child}/{name}").write_text(f"0 0 1\n{NOBODY} {NOBODY} 1\n")

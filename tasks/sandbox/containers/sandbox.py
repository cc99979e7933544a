"""The code tasks' sandbox in a container, which serves one episode and is wiped before each command."""

import asyncio
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.sandbox import job as jobs
from tidegauge.tasks.sandbox.containers.command import Shell
from tidegauge.tasks.sandbox.containers.container import ROOT_USER, Container, resource_options
from tidegauge.tasks.sandbox.containers.engine import Engine, Image
from tidegauge.tasks.sandbox.containers.service import ContainerService, mount_options
from tidegauge.tasks.sandbox.contract import ROOT, WORKSPACE, Guest, Ran, Sandbox
from tidegauge.tasks.sandbox.files import Files
from tidegauge.tasks.sandbox.job import NOBODY, Job, Layout, Started
from tidegauge.tasks.sandbox.limits import Limits
from tidegauge.tasks.sandbox.shown import PACKAGES, pytest_packages

DEFAULT_IMAGE = "docker.io/library/python:3.12-slim"

_PYTHON = f"{PACKAGES}/python"
# Commands run as `nobody`, who must get past /root to an interpreter that is installed there.
_DOCKERFILE = f"""\
FROM {{base}}
USER 0
COPY packages {PACKAGES}
RUN python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' \\
    || {{{{ echo 'The image needs Python 3.11 or later, as python3.'; exit 1; }}}}
RUN printf '#!/bin/sh\\nexec "%s" "$@"\\n' "$(python3 -c 'import sys; print(sys.executable)')" > {_PYTHON} \\
    && python3 -m compileall -q {PACKAGES} && chmod -R a+rX {PACKAGES} && chmod a+x {_PYTHON} /root
"""
_SCRATCH = (ROOT, "/tmp", "/var/tmp")
_WIPE = f'find {" ".join(_SCRATCH)} /dev/shm -mindepth 1 -delete && exec "$@"'
# To become `nobody` for good, and to wipe what `nobody` left.
_CAPABILITIES = ("SETUID", "SETGID", "SETPCAP", "DAC_OVERRIDE", "FOWNER")
_OUR_PROCESSES, _OUR_MB = 3, 256
_FEWEST_PROCESSES = 10  # The runtime needs as many threads to start a command.


class ContainerSandbox(Sandbox):
    def __init__(
        self,
        engine: Engine,
        limits: Limits | None = None,
        private: Sequence[Path] = (),
        image: str = DEFAULT_IMAGE,
    ) -> None:
        self.limits = limits or Limits()
        self._engine, self._private, self._image = engine, private, image
        self._container: Container | None = None
        self._stack, self._one_at_a_time = AsyncExitStack(), asyncio.Lock()

    def check(self) -> None:
        self._engine.check()

    def for_episode(self, image: str | None) -> "ContainerSandbox":
        return ContainerSandbox(self._engine, self.limits, self._private, image or self._image)

    async def execute(
        self, argv: Sequence[str], files: Files, *, beside: Files | None = None, gather: bool = False
    ) -> Ran:
        async with self._one_at_a_time:
            if self._container is None:
                container = Container(self._engine, await self._prepared_image())
                self._container = await self._stack.enter_async_context(
                    container.running(_options(self.limits))
                )
            job = _job(self._container, argv, files, beside or {}, self.limits) | {"gather": gather}
            return await _carry_out(self._container, job, self.limits, wipe=True)

    def service(self, guest: Guest, files: Files) -> ContainerService:
        guest = guest.kept_from(self._private)

        @asynccontextmanager
        async def opened() -> AsyncIterator[Shell]:
            container = Container(self._engine, await self._prepared_image())
            async with container.running([*_options(guest.limits), *mount_options(guest)]):
                job = _job(container, ["/bin/true"], files, {}, guest.limits)
                await _carry_out(container, job, guest.limits)
                yield Shell(container, guest.limits, f"{NOBODY}:{NOBODY}", WORKSPACE, job["environment"])

        async def snapshot(shell: Shell) -> Files:
            job = _job(shell.container, [], dict.fromkeys(files, b""), {}, guest.limits) | {"gather": True}
            return (await _carry_out(shell.container, job, guest.limits)).files

        return ContainerService(opened(), snapshot)

    async def close(self) -> None:
        self._container = None
        await self._stack.aclose()

    async def _prepared_image(self) -> Image:
        """The task's, with our pytest, which is pure Python and is the one that our runner is written for."""
        dockerfile = _DOCKERFILE.format(base=self._image)
        key = digest(dockerfile, version("pytest"))
        await self._engine.pulled(self._image)
        return await self._engine.built(key, [self._image], partial(_build_context, dockerfile))


@contextmanager
def _build_context(dockerfile: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="tidegauge-") as folder:
        Path(folder, "Dockerfile").write_text(dockerfile)
        (packages := Path(folder, "packages")).mkdir()
        for package in pytest_packages():
            if package.is_dir():
                shutil.copytree(
                    package, packages / package.name, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(package, packages)
        yield Path(folder)


def _options(limits: Limits) -> list[str]:
    """`init.py` keeps the limits, as under bubblewrap. The engine's are a backstop, and count files too."""
    size = f"{limits.disk_mb}m"
    return [
        *("--read-only", "--security-opt=no-new-privileges", "--cap-drop=ALL", f"--shm-size={size}"),
        *(f"--cap-add={capability}" for capability in _CAPABILITIES),
        *(f"--tmpfs={folder}:exec,mode=1777,size={size}" for folder in _SCRATCH),
        *resource_options(
            limits.memory_mb + (len(_SCRATCH) + 1) * limits.disk_mb + _OUR_MB,
            max(limits.processes + _OUR_PROCESSES, _FEWEST_PROCESSES),
        ),
    ]


def _job(container: Container, argv: Sequence[str], files: Files, beside: Files, limits: Limits) -> Job:
    layout = Layout(_PYTHON, [PACKAGES], environment=container.image.environment)
    return jobs.describe(argv, files, beside, layout, limits) | {"user": NOBODY, "lifeline": 0}


async def _carry_out(container: Container, job: Job, limits: Limits, wipe: bool = False) -> Ran:
    init = jobs.init_command(_PYTHON)
    argv = ["sh", "-c", _WIPE, "sh", *init] if wipe else init

    def start(job: Job, stack: ExitStack) -> Started:
        stdin, lifeline = jobs.pipe(stack)
        process = subprocess.Popen(
            [container.engine.name, *container.command(argv, ROOT_USER, "/")],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        stdin.close()
        with suppress(BrokenPipeError):  # Its standard error says why.
            lifeline.write(jobs.encoded(job))
            lifeline.flush()
        return Started(process, lifeline)

    return await jobs.carry_out(job, start, limits)

"""podman or Docker, through the command line that they share, and the images that they hold."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Literal, TypeVar

import msgspec
from filelock import AsyncFileLock
from msgspec import Struct

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.sandbox.contract import SandboxError

T = TypeVar("T")
EngineName = Literal["podman", "docker"]

TEMPORARY = "tidegauge.temporary"
"""The label of all that should not outlive an episode."""

_BASES = "tidegauge.bases"
"""The label that says which images one was built from, as NAME=ID with commas between."""

_OVERTAKEN = re.compile(r'(layer not known|image with ID ")[^|]*$')
"""podman's work on one image fails so if another is removed meanwhile, as each episode's copies are."""
_ABSENT = re.compile("image not known|no such (?:image|object)|invalid", re.IGNORECASE)
"""What the engines say of an image that they lack, or whose name is none."""
_TRIES = 30
_SECONDS = 600
# A signal to `podman build` leaves its step running and its container behind, but one to the step does not.
# So this leaves our tree of processes, ends the step once its input closes, and prints the status.
# podman's own format of images would ignore a Dockerfile's SHELL.
_BUILD = """
exec 3<&0
(
    BUILDAH_FORMAT=docker "$@" >&2 & build=$!
    (read -r _ <&3; for _ in 1 2 3 4 5; do pkill -P $build; sleep 1; done; kill $build) >&2 & watcher=$!
    wait $build
    echo $?
    kill $watcher
) &
"""


class _Healthcheck(Struct, frozen=True, rename="pascal"):
    test: list[str] | None = None


class _Config(Struct, frozen=True, rename="pascal"):
    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    healthcheck: _Healthcheck | None = None
    env: list[str] | None = None
    working_dir: str | None = None
    labels: dict[str, str] | None = None
    volumes: dict[str, object] | None = None


class Image(Struct, frozen=True, rename="pascal"):
    id: str
    config: _Config

    @property
    def environment(self) -> dict[str, str]:
        return dict(each.partition("=")[::2] for each in self.config.env or ())

    @property
    def bases(self) -> dict[str, str]:
        return dict(
            each.partition("=")[::2] for each in (self.config.labels or {}).get(_BASES, "").split(",")
        )


class Engine:
    def __init__(self, name: EngineName | None = None) -> None:
        self.name = name or ("docker" if shutil.which("docker") and not shutil.which("podman") else "podman")
        self._images: dict[str, Image | SandboxError] = {}
        self._cpus = 0

    def check(self) -> None:
        if not shutil.which(self.name):
            raise UserError(
                f"These tasks run in containers, and {self.name} is not installed. Install podman "
                "(apt install podman, brew install podman) or Docker, and name it in task.sandbox."
            )
        try:
            subprocess.run([self.name, "ps"], capture_output=True, check=True, timeout=60)
        except subprocess.SubprocessError as error:
            said = ending_of(getattr(error, "stderr", None) or b"")
            raise UserError(f"`{self.name} ps` fails, so no container can start: {said}") from error
        # These are left only if the machine itself went down. The age spares one that is just starting.
        for kind in ("container", "image"):
            self._run(kind, "prune", "--force", f"--filter=label={TEMPORARY}", "--filter=until=10m")

    async def call(self, *arguments: str, stdin: bytes = b"", seconds: float = _SECONDS) -> bytes:
        process = await self.start(arguments)
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(stdin), seconds)
        except TimeoutError:
            raise SandboxError(f"`{self.name} {arguments[0]}` took over {seconds:g} seconds.") from None
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
        if process.returncode:
            raise SandboxError(f"`{self.name} {arguments[0]}` failed: {ending_of(stderr)}")
        return stdout

    async def start(
        self, arguments: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> asyncio.subprocess.Process:
        """In a session of its own, so that Ctrl-C leaves it to remove what it started."""
        return await asyncio.create_subprocess_exec(
            self.name, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables, start_new_session=True
        )

    async def cpus(self) -> int:
        """An engine refuses more than it has, and on a Mac it has only those of a virtual machine."""
        if not self._cpus and self.name == "docker":
            self._cpus = int(await self.call("info", "--format={{.NCPU}}"))
        return self._cpus or os.cpu_count() or 1

    def ids(self, names: Collection[str]) -> dict[str, str]:
        """Of those images that are on this machine. One listing answers for most, and nothing is fetched."""
        tagged = defaultdict(set)
        for image, _, reference in (line.partition(" ") for line in self._listing()):
            # podman finds a short name under any registry.
            parts = _familiar(reference).split("/")
            for start in range(len(parts)):
                tagged["/".join(parts[start:])].add((image, reference))
        found = {}
        for name in names:
            candidates = tagged[_familiar(name)]
            exact = [image for image, reference in candidates if _familiar(reference) == _familiar(name)]
            if len(candidates) == len(exact) == 1:
                found[name] = exact[0]
            elif candidates or "@" in name:
                told = self._run("image", "inspect", "--format={{.Id}}", "--", name)
                if not told.returncode:
                    found[name] = told.stdout.decode().strip()
                elif not _ABSENT.search(said := ending_of(told.stderr)):
                    raise UserError(f"`{self.name} image inspect {name}` fails: {said}")
        return {name: image.removeprefix("sha256:") for name, image in found.items()}

    async def pulled(self, name: str, seconds: float = _SECONDS) -> Image:
        async def present() -> Image:
            with suppress(SandboxError):
                return await self._inspect(name)
            await self.call("pull", "--", qualified(name), seconds=seconds)
            return await self._inspect(name)

        return await self._once(name, present)

    async def built(
        self,
        key: str,
        bases: Collection[str],
        context: Callable[[], AbstractContextManager[Path]],
        seconds: float = _SECONDS,
        options: Sequence[str] = (),
    ) -> Image:
        """`key` is a hash of the folder with the Dockerfile. It is kept until a base is another image."""
        name = f"localhost/tidegauge:{key}"

        async def build(folder: Path, ids: Mapping[str, str]) -> None:
            await _despite_removals(partial(self._build, name, folder, ids, seconds, options))

        async def current() -> Image:
            ids = await asyncio.to_thread(self.ids, bases)
            with suppress(SandboxError):
                if ids.items() <= (image := await self._inspect(name)).bases.items():
                    return image
            with context() as folder:
                await build(folder, ids)
                # The build has fetched the bases that were absent. A second one notes their ids.
                if (fetched := await asyncio.to_thread(self.ids, bases)).keys() != ids.keys():
                    await build(folder, fetched | ids)
            return await self._inspect(name)

        return await self._once(name, current)

    @asynccontextmanager
    async def copy_of(self, container: str) -> AsyncIterator[Image]:
        """An image of the container's files as they stand."""
        made = await _despite_removals(
            partial(self.call, "commit", f"--change=LABEL {TEMPORARY}=true", container)
        )
        image = await self._inspect(made.split()[-1].decode())
        try:
            yield image
        finally:
            await self.call("rmi", "--no-prune", image.id)

    def _listing(self) -> list[str]:
        """A failure must not read as no images: a build on an outdated base would then pass as current."""
        ran = self._run("images", "--no-trunc", "--format={{.ID}} {{.Repository}}:{{.Tag}}")
        if ran.returncode:
            raise UserError(
                f"`{self.name} images` fails, so no image can be checked: {ending_of(ran.stderr)}"
            )
        return ran.stdout.decode().splitlines()

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        for _ in range(_TRIES):
            ran = subprocess.run([self.name, *arguments], capture_output=True, check=False)
            if not (ran.returncode and _OVERTAKEN.search(ending_of(ran.stderr))):
                break
        return ran

    async def _build(
        self, name: str, folder: Path, bases: Mapping[str, str], seconds: float, given: Sequence[str]
    ) -> None:
        options = [
            *given,
            "--force-rm",
            f"--tag={name}",
            f"--label={_BASES}={','.join(map('='.join, bases.items()))}",
        ]
        if len(bases) > 1:  # podman's cache overlooks a change of the image in a `RUN --mount`.
            options.append("--no-cache")
        argv = ["sh", "-c", _BUILD, "sh", self.name, "build", *options, str(folder)]
        with tempfile.TemporaryFile() as log:
            build = await asyncio.create_subprocess_exec(
                *argv, stdin=PIPE, stdout=PIPE, stderr=log, start_new_session=True
            )
            assert build.stdin and build.stdout
            try:
                status = await asyncio.wait_for(build.stdout.read(), seconds)
            except TimeoutError:
                raise SandboxError(f"The build took over {seconds:g} seconds.") from None
            finally:
                build.stdin.close()
                await build.communicate()
            if status.strip() != b"0":
                log.seek(0)
                raise SandboxError(f"`{self.name} build` failed: {ending_of(log.read())}")

    async def _once(self, name: str, make: Callable[[], Awaitable[Image]]) -> Image:
        """Other episodes and workers wait for the first that needs it. A failure is not tried again."""
        async with AsyncFileLock(lock_file(digest(name)), run_in_executor=False):
            if name not in self._images:
                try:
                    self._images[name] = await make()
                except SandboxError as error:
                    self._images[name] = error
        if isinstance(found := self._images[name], SandboxError):
            raise SandboxError(f"The task's image could not be made. {found}")
        return found

    async def _inspect(self, name: str) -> Image:
        told = await _despite_removals(partial(self.call, "image", "inspect", "--", name))
        return msgspec.json.decode(told, type=list[Image])[0]


async def _despite_removals(attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(_TRIES - 1):
        try:
            return await attempt()
        except SandboxError as error:
            if not _OVERTAKEN.search(str(error)):
                raise
    return await attempt()


def lock_file(name: str) -> Path:
    return Path(tempfile.gettempdir(), f"tidegauge-{os.getuid()}-{name}.lock")


def qualified(name: str) -> str:
    """Docker takes a name with no registry to be Docker Hub's. podman would ask, or refuse it."""
    first, slash, _ = name.partition("/")
    has_registry = slash and (first == "localhost" or "." in first or ":" in first)
    return name if has_registry else f"docker.io/{name}"


def _familiar(name: str) -> str:
    """As Docker lists it: with a tag, and without what goes without saying."""
    short = name.removeprefix("docker.io/").removeprefix("library/")
    return short if ":" in short.rpartition("/")[2] else f"{short}:latest"


def is_image_name(text: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.:/@-]{0,400}", text, re.ASCII))


def ending_of(output: bytes) -> str:
    """On one line, since warnings show an error's last."""
    lines = filter(None, map(str.strip, output[-4000:].decode(errors="replace").splitlines()))
    return " | ".join(lines)[-500:] or "it printed nothing"

"""What bubblewrap and containers both offer: to run one command, and to keep an outside agent running."""

import asyncio
import socket
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.sandbox.files import Files
from tidegauge.tasks.sandbox.limits import Limits

ROOT = "/sandbox"
WORKSPACE = f"{ROOT}/workspace"


class SandboxError(Exception):
    """The sandbox itself broke, which says nothing about the code in it."""


class Ran(Struct, frozen=True):
    status: int
    output: str
    timed_out: bool
    files: Files
    channel: str = ""
    """What the command wrote to file descriptor 3."""


class Guest(Struct, frozen=True, kw_only=True):
    """What an outside agent needs of a sandbox."""

    installation: Sequence[Path] = ()
    """Its program and its files on this machine. Empty where the image has the program."""
    mounts: Sequence[Path] = ()
    """More folders that the user lets it read."""
    hidden: Sequence[Path] = ()
    """Unseen even inside those."""
    limits: Limits
    insists: bool = False
    """It must be isolated even where the task set's own commands are not."""

    @property
    def shown(self) -> list[Path]:
        return [*self.installation, *self.mounts]

    def kept_from(self, tests: Sequence[Path]) -> "Guest":
        for mount in self.mounts:
            if mount in self.hidden or any(map(mount.is_relative_to, tests)):
                raise UserError(
                    f"controller.mounts would show {mount}, where the hidden tests or the results are."
                )
        return replace(self, hidden=[*tests, *self.hidden])


class Service(Protocol):
    """A program that keeps running in a sandbox while we serve it."""

    listener: socket.socket
    """It gets what the program sends to `port` on its own 127.0.0.1."""
    port: int
    ended: asyncio.Task[Ran]
    confined: bool
    """False for a program that runs as the user's own, in our folder."""
    advice: str
    """For the user whose program does not start here."""

    def started(self) -> AbstractAsyncContextManager[None]: ...

    @property
    def environment(self) -> dict[str, str]:
        """The variables that a command would have here."""

    def place_of(self, path: Path) -> Path:
        """Where the program finds a file of this machine that it is shown."""

    def run(self, argv: Sequence[str], environment: Mapping[str, str]) -> None: ...

    async def snapshot(self) -> Files: ...

    async def stop(self) -> Ran: ...


class HousesAgents(Protocol):
    """An environment in whose sandbox an outside agent works on files."""

    @abstractmethod
    def service(self, guest: Guest) -> Service: ...


class IsGuest(Protocol):
    """A controller that brings a program of its own into the sandbox."""

    @property
    @abstractmethod
    def guest(self) -> Guest: ...


class Sandbox(Protocol):
    """Runs each command on a fresh copy of a workspace. Nothing else outlives a command."""

    limits: Limits

    @abstractmethod
    def check(self) -> None:
        """Refuse, before anything is paid for, a sandbox that cannot start."""

    @abstractmethod
    def for_episode(self, image: str | None) -> "Sandbox":
        """The one that serves an episode, to be closed after it."""

    @abstractmethod
    async def execute(
        self, argv: Sequence[str], files: Files, *, beside: Files | None = None, gather: bool = False
    ) -> Ran:
        """Run a program. `beside` goes in the workspace's parent, whose `site` folder is on Python's path."""

    @abstractmethod
    def service(self, guest: Guest, files: Files) -> Service:
        """An agent gets a sandbox of its own, so that it is never where the hidden tests run."""

    @abstractmethod
    async def close(self) -> None: ...

    async def run(self, command: str, files: Files) -> Ran:
        """Run a shell command in a copy of `files`."""
        return await self.execute(["/bin/sh", "-c", command], files, gather=True)

"""A program that keeps running in a sandbox while we serve it, such as an agent.

Its first process sends a listening socket, and is sent the command as a line of JSON. From then on it answers
each byte with the workspace, and it ends on a report with the command's status.
"""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import msgspec

from tidegauge.tasks.sandbox.contract import Ran, SandboxError, Service
from tidegauge.tasks.sandbox.files import Files
from tidegauge.tasks.sandbox.job import Job, Report, Started, broken, outcome
from tidegauge.tasks.sandbox.limits import Limits

_LONGEST_REPORT = 2**28
_SECONDS_TO_STOP = 15
_ADVICE = "If it lacks a file in the sandbox, name its folder in controller.mounts. "


class LocalService(Service):
    """Once it has `ended`, all that the program started is gone too."""

    def __init__(
        self,
        describe: Callable[[ExitStack], Job],
        start: Callable[[Job, ExitStack, int], Started],
        limits: Limits,
        confined: bool,
    ) -> None:
        self._describe, self._start, self._limits = describe, start, limits
        self.confined = confined
        self.advice = _ADVICE if confined else ""
        self._snapshots: asyncio.Queue[Files] = asyncio.Queue()

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        with ExitStack() as stack:
            self._job = self._describe(stack)
            ours, theirs = socket.socketpair()
            stack.enter_context(ours)
            with theirs:
                self._process, self._lifeline = self._start(self._job, stack, theirs.fileno())
            self.listener = stack.enter_context(await self._receive_listener(ours))
            self.port = self.listener.getsockname()[1]
            reader, self._writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_REPORT)
            stack.callback(self._writer.transport.abort)
            self.ended = asyncio.create_task(self._read(reader))
            try:
                yield
            finally:
                self._writer.write_eof()
                with suppress(SandboxError):
                    await self.stop()

    @property
    def environment(self) -> dict[str, str]:
        return dict(self._job["environment"] if self.confined else os.environ)

    def place_of(self, path: Path) -> Path:
        return path

    def run(self, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self._writer.write(json.dumps({"argv": argv, "environment": environment}).encode() + b"\n")

    async def snapshot(self) -> Files:
        self._writer.write(b"S")
        taken = asyncio.create_task(self._snapshots.get())
        try:
            await asyncio.wait([taken, self.ended], return_when=asyncio.FIRST_COMPLETED)
            return taken.result() if taken.done() else self.ended.result().files
        finally:
            taken.cancel()

    async def stop(self) -> Ran:
        self._lifeline.close()
        await asyncio.wait([self.ended], timeout=_SECONDS_TO_STOP)
        if self.ended.cancel():
            raise SandboxError("The sandbox stopped answering.")
        return self.ended.result()

    async def _receive_listener(self, channel: socket.socket) -> socket.socket:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(channel, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(channel)
        if descriptors := socket.recv_fds(channel, 1, 1)[1]:
            os.set_inheritable(descriptors[0], False)
            return socket.socket(fileno=descriptors[0])
        raise broken(self._complaint())

    async def _read(self, reader: asyncio.StreamReader) -> Ran:
        while True:
            line = b""
            with suppress(ConnectionError):
                line = await reader.readline()
            if not line.endswith(b"\n"):
                raise broken(self._complaint())
            report = msgspec.json.decode(line, type=Report)
            if report.status is not None:
                return outcome(report, self._job["root"], self._limits)
            self._snapshots.put_nowait(report.files)

    def _complaint(self) -> bytes:
        self._process.kill()
        return self._process.stderr.read() if self._process.stderr else b""

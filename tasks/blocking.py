"""Calling a part's methods, which may be sync or async, without ever stalling the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from inspect import isawaitable, iscoroutinefunction, ismethod
from queue import SimpleQueue
from threading import Thread
from typing import Any, ClassVar, Protocol, TypeVar, cast

from tidegauge.tasks.abilities import offers

T = TypeVar("T")


class DeclaresBlocking(Protocol):
    @property
    def blocking(self) -> bool:
        """False if its sync methods may run on the event loop. Otherwise they get a thread."""


class NonBlocking:
    """The base of the parts whose sync methods return at once."""

    blocking: ClassVar[bool] = False


async def awaited(result: T | Awaitable[T]) -> T:
    return cast(T, await result if isawaitable(result) else result)


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` that also works where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_beside(coroutine)
    return asyncio.run(coroutine)


def _run_beside(coroutine: Coroutine[Any, Any, T]) -> T:
    running: Future[asyncio.Task[Any]] = Future()

    async def main() -> T:
        running.set_result(cast(asyncio.Task[Any], asyncio.current_task()))
        return await coroutine

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, main()).result()
        except KeyboardInterrupt:
            task = running.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise


class BlockingThread:
    """A thread for blocking code, started on first use. Unlike an executor's, it never delays an exit."""

    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._thread: Thread | None = None

    def call(self, function: Callable[..., T | Awaitable[T]], *arguments: object) -> Awaitable[T]:
        """Run a function: here if it may block, after those before it, and otherwise on the event loop."""
        if iscoroutinefunction(function):
            return cast("Awaitable[T]", function(*arguments))
        part = function.__self__ if ismethod(function) else None
        if offers(part, DeclaresBlocking) and not part.blocking:
            return awaited(function(*arguments))
        return self._run(partial(function, *arguments))

    def close(self) -> None:
        self._work.put(None)

    async def _run(self, function: Callable[[], T | Awaitable[T]]) -> T:
        if self._thread is None:
            self._thread = Thread(target=self._serve, daemon=True)
            self._thread.start()
        result: Future[T | Awaitable[T]] = Future()
        self._work.put((result, function))
        return await awaited(await asyncio.wrap_future(result))

    def _serve(self) -> None:
        while work := self._work.get():
            result, function = work
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(function())
                except (SystemExit, StopIteration) as error:  # asyncio can carry neither
                    failure = RuntimeError(f"{type(error).__name__}: {error}")
                    result.set_exception(failure.with_traceback(error.__traceback__))
                except BaseException as error:
                    result.set_exception(error)

"""Calling a part's methods, which may be sync or async, without ever stalling the event loop."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from ctypes import c_ulong, py_object, pythonapi
from functools import lru_cache, partial
from inspect import iscoroutine, iscoroutinefunction
from queue import SimpleQueue
from threading import Thread
from traceback import walk_stack
from types import FrameType, MethodType
from typing import Any, ClassVar, Protocol, TypeVar, cast

from tidegauge.tasks.common.abilities import offers

T = TypeVar("T")
_Work = tuple[Future[Any], Callable[[], Any]]


class DeclaresBlocking(Protocol):
    @property
    def blocking(self) -> bool:
        """False if its sync methods may run on the event loop. Otherwise they get a thread."""


class NonBlocking:
    """The base of the parts whose sync methods return at once."""

    blocking: ClassVar[bool] = False


async def awaited(result: T | Awaitable[T]) -> T:
    return cast(T, await result if hasattr(result, "__await__") else result)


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


class Abandoned(BaseException):
    """Raised in a thread whose result nobody waits for any more."""


class BlockingThread:
    """A thread for blocking code, started on first use. Unlike an executor's, it never delays an exit."""

    def __init__(self) -> None:
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._thread: Thread | None = None
        self._coroutines: list[Any] = []
        self._beside: list[BlockingThread] = []

    def call(self, function: Callable[..., T | Awaitable[T]], *arguments: object) -> Awaitable[T]:
        """Run a function: here if it may block, after those before it, and otherwise on the event loop."""
        method = function if isinstance(function, MethodType) else None
        if _is_async_method(method.__func__) if method else iscoroutinefunction(function):
            self._coroutines = [*filter(_frame_of, self._coroutines), function(*arguments)]
            return cast("Awaitable[T]", self._coroutines[-1])
        if method and offers(part := method.__self__, DeclaresBlocking) and not part.blocking:
            return awaited(function(*arguments))
        return self._run(partial(function, *arguments))

    def another(self) -> "BlockingThread":
        """A second thread, which `stack` and `abandon` cover too."""
        self._beside.append(BlockingThread())
        return self._beside[-1]

    def stack(self) -> list[FrameType]:
        """Where the calls that have not returned are at this moment, the innermost last."""
        frames = [frame for thread in self._beside for frame in thread.stack()]
        for coroutine in self._coroutines:
            while frame := _frame_of(coroutine):
                frames.append(frame)
                coroutine = coroutine.cr_await
        if self._thread and (frame := sys._current_frames().get(self._thread.ident or 0)):
            frames += reversed([each for each, _ in walk_stack(frame)])
        return frames

    def abandon(self) -> None:
        """Leave a call that hangs, and give later ones a new thread. One that spins is made to stop."""
        for thread in self._beside:
            thread.abandon()
        if self._thread and self._thread.is_alive():
            pythonapi.PyThreadState_SetAsyncExc(c_ulong(self._thread.ident or 0), py_object(Abandoned))
        self.close()
        self._work, self._thread = SimpleQueue(), None

    def close(self) -> None:
        self._work.put(None)

    async def _run(self, function: Callable[[], T | Awaitable[T]]) -> T:
        if self._thread is None:
            self._thread = Thread(target=_serve, args=[self._work], daemon=True)
            self._thread.start()
        result: Future[T | Awaitable[T]] = Future()
        self._work.put((result, function))
        return await awaited(await asyncio.wrap_future(result))


_is_async_method = lru_cache(256)(iscoroutinefunction)


def _serve(queue: "SimpleQueue[_Work | None]") -> None:
    with suppress(Abandoned):
        while work := queue.get():
            result, function = work
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(function())
                except (SystemExit, StopIteration) as error:  # asyncio can carry neither
                    failure = RuntimeError(f"{type(error).__name__}: {error}")
                    result.set_exception(failure.with_traceback(error.__traceback__))
                except BaseException as error:
                    result.set_exception(error)


def _frame_of(coroutine: object) -> FrameType | None:
    """None once it has returned."""
    return coroutine.cr_frame if iscoroutine(coroutine) else None

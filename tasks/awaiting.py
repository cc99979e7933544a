"""Contracts accept sync and async methods alike."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from inspect import iscoroutinefunction
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

T = TypeVar("T")


def awaited(result: T | Awaitable[T]) -> Awaitable[T]:
    # This runs several times a turn: inspect.isawaitable and a coroutine around each would cost too much.
    return cast("Awaitable[T]", result) if hasattr(result, "__await__") else _ready(result)


async def _ready(result: T) -> T:
    return result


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


class Sideline:
    """A thread for blocking code. Unlike an executor's, it does not hold up the exit after Ctrl-C."""

    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._thread: Thread | None = None

    async def call(self, function: Callable[..., T | Awaitable[T]], *arguments: object) -> T:
        """Sync functions run on this thread, one after another. Async ones stay on the loop."""
        if iscoroutinefunction(function):
            return cast(T, await function(*arguments))
        if self._thread is None:
            self._thread = Thread(target=self._serve, daemon=True)
            self._thread.start()
        result: Future[T | Awaitable[T]] = Future()
        self._work.put((result, partial(function, *arguments)))
        return await awaited(await asyncio.wrap_future(result))

    def close(self) -> None:
        self._work.put(None)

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

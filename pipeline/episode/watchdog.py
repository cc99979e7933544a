"""`step_timeout`: ending the episodes whose environment or controller does not return."""

import asyncio
import faulthandler
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from traceback import walk_stack
from types import FrameType

from tidegauge.pipeline.episode.meter import Meter
from tidegauge.pipeline.spec.progress import Wait
from tidegauge.pipeline.spec.targets import is_users_file
from tidegauge.tasks.common.blocking import BlockingThread

TICK_SECONDS = 0.25
# Past this, a process that Python itself can no longer interrupt is ended, and counts as crashed.
GRACE_SECONDS = 10


class Hung(BaseException):
    """No `except Exception` in the code that hangs may swallow this."""

    def __init__(self, seconds: float, stack: list[FrameType]) -> None:
        super().__init__(f"hung for {seconds:g} s (step_timeout){_place(stack)}.")


@dataclass(eq=False)
class _Watched:
    task_id: str
    meter: Meter
    thread: BlockingThread
    playing: asyncio.Task[object]
    activity: int | None = None
    idle: float = 0.0
    since: float = field(default_factory=time.time)
    hung: Hung | None = None


class Watchdog:
    """Time is counted in ticks of the event loop, so that neither a stall nor a sleeping laptop counts."""

    def __init__(self, seconds: float | None, may_exit: bool = False) -> None:
        self._seconds = seconds
        self._may_exit = may_exit
        self._watched: set[_Watched] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._seconds and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, self._interrupt))
                stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                if self._may_exit:
                    stack.callback(faulthandler.cancel_dump_traceback_later)
                self._postpone_alarm()
            if self._seconds:
                stack.callback(asyncio.create_task(self._tick(self._seconds)).cancel)
            yield

    @contextmanager
    def watching(self, task_id: str, meter: Meter, thread: BlockingThread) -> Iterator[None]:
        """Raises `Hung` if the block stands still for too long."""
        playing = asyncio.current_task()
        assert playing
        self._watched.add(watched := _Watched(task_id, meter, thread, playing))
        try:
            yield
        except asyncio.CancelledError:
            if watched.hung:
                raise watched.hung from None
            raise
        finally:
            self._watched.remove(watched)

    def waits(self) -> Iterator[Wait]:
        for each in self._watched:
            if each.meter.waiting:
                awaited, since = each.meter.waiting
                yield Wait(
                    f"task {each.task_id}: {awaited}", since, "The task's own time limit ends the wait."
                )
        if self._seconds:
            ends = f"step_timeout ({self._seconds:g} s) ends the wait."
            if longest := max(self._watched, key=lambda each: each.idle, default=None):
                if longest.idle > 1:
                    yield Wait(f"task {longest.task_id}{_place(longest.thread.stack())}", longest.since, ends)
                # Each heartbeat renews this, so it grows old enough to be shown only if they stop.
                yield Wait("a worker that does not respond", time.time(), ends)

    async def _tick(self, seconds: float) -> None:
        ticked = time.monotonic()
        while True:
            await asyncio.sleep(TICK_SECONDS)
            passed, ticked = min(time.monotonic() - ticked, 4 * TICK_SECONDS), time.monotonic()
            self._postpone_alarm()
            for each in self._watched:
                before, each.activity = each.activity, each.meter.activity
                if each.activity is None or each.activity != before:
                    each.idle, each.since = 0, time.time()
                elif (idle := each.idle + passed) < seconds:
                    each.idle = idle
                else:
                    each.idle, each.hung = 0, each.hung or Hung(seconds, each.thread.stack())
                    each.thread.abandon()
                    each.playing.cancel()

    def _postpone_alarm(self) -> None:
        """Async code that blocks stops the ticks too, and then only a signal can reach it."""
        if self._seconds and threading.current_thread() is threading.main_thread():
            signal.setitimer(signal.ITIMER_REAL, self._seconds + 2 * TICK_SECONDS)
            if self._may_exit:
                faulthandler.dump_traceback_later(2 * self._seconds + GRACE_SECONDS, exit=True, file=2)

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        self._postpone_alarm()
        stack = [each for each, _ in walk_stack(frame)][::-1]
        # A process that was suspended wakes to this alarm too, most likely while it waits for events.
        if self._seconds and self._watched and asyncio.current_task():
            raise Hung(self._seconds, stack)


def _place(stack: list[FrameType]) -> str:
    """The user's innermost line, or else the innermost of all."""
    for frame in [*reversed([each for each in stack if is_users_file(each.f_code.co_filename)]), *stack[-1:]]:
        return f" in {frame.f_code.co_name}(), at {frame.f_code.co_filename}, line {frame.f_lineno}"
    return ""

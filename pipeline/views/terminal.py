"""Messages and live progress. They go to standard error, and results to standard output."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.views.text import plain

SECONDS_BETWEEN_LOG_LINES = 15


class Terminal(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit when `| head` has read enough, with the results still unwritten."""
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def say(message: object, style: str = "", *, stderr: bool = True) -> None:
    """Print text as text. Lines are not wrapped, so that a path or a command can be copied."""
    lines = "\n".join(map(plain, str(message).split("\n")))
    # A terminal that was closed must not keep results from being saved.
    with suppress(OSError):
        Terminal(stderr=stderr).print(Text(lines, style), soft_wrap=True)


def spending(status: Status) -> str:
    words = [f"{status.calls:,} calls"] if status.calls or status.reused else []
    words += [f"{status.tokens:,} tokens"] if status.tokens else []
    words += [f"${status.cost:,.4f}"] if status.cost else []
    words += [f"{status.reused:,} replies reused"] if status.reused else []
    return ", ".join(words)


@contextmanager
def live_progress(total: int, read: Callable[[], Status]) -> Iterator[None]:
    """A bar on a terminal; elsewhere a line now and then."""
    console = Terminal(stderr=True)
    columns = BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    progress = Progress(*columns, console=console, transient=True, auto_refresh=False)
    bar = progress.add_task("", total=total)
    done = threading.Event()

    def follow() -> None:
        logged, warned = monotonic(), -inf
        while not done.wait(0.25):
            status, now = read(), monotonic()
            words = spending(status) + (f" ({status.errors:,} in error)" if status.errors else "")
            if status.troubles and now - warned > SECONDS_BETWEEN_LOG_LINES:
                warned = now
                progress.console.print(Text(plain(status.troubles[0]), "yellow"), soft_wrap=True)
            if console.is_terminal:
                progress.update(bar, completed=status.episodes, description=words, refresh=True)
            elif now - logged > SECONDS_BETWEEN_LOG_LINES:
                logged = now
                say(f"{status.episodes}/{total} episodes. {words}")

    thread = threading.Thread(target=follow, daemon=True)
    if console.is_terminal:
        progress.start()
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if console.is_terminal:
            with suppress(OSError):
                progress.stop()

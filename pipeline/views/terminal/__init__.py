"""Messages and live progress. They go to standard error, and results to standard output."""

import codecs
import io
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.text import Text

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.spec.progress import Progress, Wait
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.common.wording import counted, fine_dollars

SECONDS_BETWEEN_LOG_LINES = 15
MOST_WAITS = 3


def tolerate_any_encoding(stream: object) -> None:
    """What a terminal that is not UTF-8 cannot show is spelt out, in place of a crash."""
    if isinstance(stream, io.TextIOWrapper) and stream.errors != "tidegauge":
        stream.reconfigure(errors="tidegauge")


def _spelt_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _IN_ASCII.get(character) or ascii(character)[1:-1], error.start + 1


_IN_ASCII = {"\N{EN DASH}": "-", "\N{MINUS SIGN}": "-", "\N{HORIZONTAL ELLIPSIS}": "~", "\N{MIDDLE DOT}": "."}
codecs.register_error("tidegauge", _spelt_out)


class Terminal(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr)
        tolerate_any_encoding(self.file)

    def on_broken_pipe(self) -> None:
        """Rich would exit when `| head` has read enough, with the results still unwritten."""
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def say(message: object, style: str = "", *, stderr: bool = True) -> None:
    """Print text as text. Lines are not wrapped, so that a path or a command can be copied."""
    lines = "\n".join(map(plain, Secrets().hide_keys(str(message)).split("\n")))
    # A terminal that was closed must not keep results from being saved.
    with suppress(OSError):
        Terminal(stderr=stderr).print(Text(lines, style), soft_wrap=True)


def say_how_to_resume(stops: Sequence[str], command: str) -> None:
    say("\n".join([*stops, "The sweep is incomplete. This goes on where it stopped:"]), "yellow")
    say(f"  {command}")


def spent(progress: Progress) -> str:
    replies = "reply" if progress.reused == 1 else "replies"
    words = [counted(progress.calls, "call")] if progress.calls or progress.reused else []
    words += [f"{progress.tokens:,} tokens"] if progress.tokens else []
    words += [fine_dollars(progress.cost)] if progress.cost else []
    words += [f"{progress.reused:,} {replies} reused"] if progress.reused else []
    return ", ".join(words)


def _worded(wait: Wait) -> str:
    since = time.strftime("%H:%M:%S", time.localtime(wait.since))
    return f"Waiting since {since} for {wait.awaited}. {wait.ends}"


@contextmanager
def live_progress(total: int, read: Callable[[], Progress], unit: str = "episodes") -> Iterator[None]:
    """A bar on a terminal; elsewhere a line now and then."""
    console = Terminal(stderr=True)
    columns = BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    display = ProgressBar(*columns, console=console, transient=True, auto_refresh=False)
    bar = display.add_task("", total=total)
    done = threading.Event()

    def refresh() -> None:
        logged, warned = monotonic(), dict[str, float]()
        while not done.wait(0.25):
            progress, now = read(), monotonic()
            words = spent(progress) + (f" ({progress.errors:,} in error)" if progress.errors else "")
            for wait in sorted(progress.waits, key=lambda wait: wait.since):
                if (
                    wait.ends not in warned
                    and time.time() - wait.since >= wait.quiet_for
                    and len(warned) < MOST_WAITS
                ):
                    warned[wait.ends] = now
                    display.console.print(Text(plain(_worded(wait)), "yellow"), soft_wrap=True)
            warned = {ends: at for ends, at in warned.items() if now - at <= SECONDS_BETWEEN_LOG_LINES}
            if console.is_terminal:
                display.update(bar, completed=progress.done, description=words, refresh=True)
            elif now - logged > SECONDS_BETWEEN_LOG_LINES:
                logged = now
                say(f"{progress.done}/{total} {unit}. {words}")

    thread = threading.Thread(target=refresh, daemon=True)
    if console.is_terminal:
        display.start()
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if console.is_terminal:
            with suppress(OSError):
                display.stop()

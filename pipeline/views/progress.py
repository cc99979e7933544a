"""Showing how far the reading is."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

from rich.progress import track

from tidegauge.pipeline.views.terminal import Terminal, say

T = TypeVar("T")

SECONDS_BETWEEN_LOG_LINES = 3


def with_progress(files: Iterable[T], total: int) -> Iterator[T]:
    """A bar on a terminal; elsewhere a line now and then."""
    console = Terminal(stderr=True)
    if console.is_terminal:
        yield from track(files, "Reading", total, console=console, transient=True)
        return
    logged = monotonic()
    for done, each in enumerate(files, 1):
        yield each
        if monotonic() - logged > SECONDS_BETWEEN_LOG_LINES or done == total > 1:
            logged = monotonic()
            say(f"{done}/{total} files.")

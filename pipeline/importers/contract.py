"""What a log format's module must offer, and what it yields."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal, Protocol

from msgspec import Struct, field

from tidegauge.tasks.record import Episode, Usage

Stop = Literal[
    "finished", "gave_up", "max_turns", "max_tokens", "max_seconds", "max_cost", "context_overflow", "error"
]
"""Why the agent stopped, as far as the log says. It is never a verdict."""

UNKNOWN_USAGE = Usage(None, None, None, None)


class Unreadable(Exception):
    """A log cannot be read. The message gives the cause and the line; the caller adds the file."""


class Move(Struct, kw_only=True):
    """One action of the agent."""

    action: str
    """Without what differs between identical actions: call ids, thoughts, durations."""
    observation: str = ""
    """What the action brought."""
    state: str | None = None
    """The state before the action. None: the previous observation, cleaned, stands in for it."""
    kind: str | None = None
    """The tool's or command's name; `finish`, `give_up`, `think`, `reply` and `click` mean what they say."""
    said: str = ""
    """The agent's words beside the action."""
    valid: bool = True
    unreadable: bool = False
    progress: float | None = None
    started_at: float | None = None
    seconds: float | None = None


class Trajectory(Struct, kw_only=True):
    task_id: str
    repeat: int | None = None
    """None: episodes of one task are numbered in the order of their files."""
    task_kind: str | None = None
    opening: str = ""
    moves: list[Move] = field(default_factory=list)
    success: bool | None = None
    """The verdict that the log or its own folder holds. None: verdict files are searched for `task_id`."""
    stop: Stop | None = None
    error: str | None = None
    usage: Usage = UNKNOWN_USAGE
    model: str | None = None


class Options(Struct, frozen=True, kw_only=True):
    columns: Mapping[str, str] = {}
    """`--map`: our name for a column or field, and theirs."""
    screen_threshold: float | None = None


class Log(Protocol):
    """One file, unpacked if it is gzipped, and held to the limits on size and nesting."""

    @property
    def path(self) -> Path: ...

    @property
    def name(self) -> str:
        """The file's name, less any `.gz`."""

    @property
    def head(self) -> bytes:
        """Its first 64 kB."""

    @property
    def text(self) -> str: ...

    @property
    def json(self) -> Any:
        """The whole file as one JSON value, parsed once. None if it is anything else."""

    @property
    def first_record(self) -> Any:
        """The first line that is not blank, as JSON. None if it is anything else."""

    def records(self) -> Iterator[tuple[int, Any]]:
        """A JSON Lines file, streamed, with line numbers. A broken line raises `Unreadable`."""

    def open(self) -> IO[bytes]: ...

    def beside(self, relative: str) -> "Log | None":
        """A file at a place that the format fixes, such as `../result.json`, if it exists."""

    def referenced(self, relative: str) -> "Log | None":
        """A file that the log names. None if it is missing, or lies outside the folder being read."""


class Format(Protocol):
    """A module of `formats`, whose name is that of `--format`."""

    def recognises(self, log: Log, options: Options) -> bool:
        """By content, cheaply, and without raising."""

    def read(self, log: Log, options: Options) -> Iterator[Trajectory | Episode]:
        """Nothing for a file that is only a part of another's episode."""

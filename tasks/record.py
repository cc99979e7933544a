"""The record of an episode: all that playing produces, and all that metrics and views read."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from tidegauge.tasks.loops import loop_turns, repeat_turns

VERSION = 1

Ending = Literal[
    "solved",
    "failed",
    "finished",
    "gave_up",
    "max_turns",
    "max_tokens",
    "max_seconds",
    "max_cost",
    "context_overflow",
    "error",
    "unknown",
]


class Usage(Struct, frozen=True):
    """What calls consumed. None is unknown, and makes every sum that it enters unknown."""

    calls: int | None = 0
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    cost_usd: float | None = 0.0

    @property
    def tokens(self) -> int | None:
        prompt, completion = self.prompt_tokens, self.completion_tokens
        return None if prompt is None or completion is None else prompt + completion

    @staticmethod
    def total(usages: Iterable["Usage"]) -> "Usage":
        columns = zip(*map(astuple, [Usage(), *usages]), strict=True)
        return Usage(*(None if None in column else sum(column) for column in columns))


class ToolCall(Struct, frozen=True):
    name: str
    arguments: str


class Reply(Struct, frozen=True, omit_defaults=True):
    """What a model answered."""

    text: str
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    model: str | None = None
    """The name that the server reports, which may not be the one asked for."""
    malformed: bool = False
    """The server rejected what the model wrote as a tool call."""


class TestResult(Struct, frozen=True):
    __test__ = False

    test: str
    outcome: Literal["passed", "failed", "skipped"]
    error: str | None = None


class Note(Struct, frozen=True, omit_defaults=True):
    """Something that a supervisor or a remedy told the model."""

    source: str
    text: str
    shown: bool = True
    """False for what is only put on record."""


class Call(Struct, kw_only=True, omit_defaults=True):
    """One request to a model. `tidegauge.tasks.transcript` writes and reads `kept` and `added`."""

    key: str
    """Where the reply is in the journal."""
    role: str = "model"
    purpose: str = "act"
    kept: int = 0
    """The prompt starts with this many messages of the call before."""
    added: list[str]
    """The rest of the prompt, as references to texts that the episode already holds."""
    prompt_chars: int
    reply: Reply
    cost_usd: float | None = None

    @property
    def usage(self) -> Usage:
        return Usage(1, self.reply.prompt_tokens, self.reply.completion_tokens, self.cost_usd)


class Turn(Struct, kw_only=True, omit_defaults=True):
    """One decision and what it brought."""

    state: str
    """A key for the state before the action."""
    action: str
    """A long one is cut to a preview, and is whole in `whole_action`."""
    observation: str
    valid: bool
    progress: float | None
    whole_action: str | None = None
    kind: str | None = None
    unreadable: bool = False
    """No action could be read, and `action` is the raw reply."""
    truncated: bool = False
    changed: bool | None = None
    passed: bool | None = None
    tests: list[TestResult] = field(default_factory=list)
    diff: str | None = None
    shifted: bool = False
    out_of_turns: bool = False
    """The environment's own limit on turns ended the episode here."""
    said: str = ""
    """In an imported log, the agent's words beside the action. Ours are in `calls`."""
    notes: list[Note] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    started_at: float | None = None
    seconds: float | None = None


class Episode(Struct, kw_only=True):
    """One attempt at a task."""

    version: int = VERSION
    task_id: str
    repeat: int = 0
    task_hash: str | None = None
    task_kind: str | None = None
    ending: Ending
    success: bool | None
    """None when unscored."""
    error: str | None = None
    usage: Usage = Usage()
    opening: str = ""
    """The observation before the first turn."""
    opening_progress: float | None = None
    turns: list[Turn] = field(default_factory=list)
    unfinished_calls: list[Call] = field(default_factory=list)
    """Calls of a last turn that never came to an action."""
    texts: list[str] = field(default_factory=list)
    """Pieces of prompts that are neither an observation nor a reply."""

    def calls(self) -> Iterator[Call]:
        for turn in self.turns:
            yield from turn.calls
        yield from self.unfinished_calls

    def loop_marks(self) -> list[bool]:
        return loop_turns([(turn.state, turn.action) for turn in self.turns])

    def repeat_marks(self) -> list[bool]:
        return repeat_turns([(turn.state, turn.action) for turn in self.turns])

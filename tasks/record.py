"""The record of an episode: all that playing produces, and all that metrics and views read."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from tidegauge.tasks.loops import loop_turns, repeat_turns
from tidegauge.tasks.message import Opaque, ToolCall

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
    cached_tokens: int | None = None
    """The part of `prompt_tokens` that was read from the server's cache."""
    cache_write_tokens: int | None = None
    """The part of `prompt_tokens` that was written to it."""
    reasoning_tokens: int | None = None
    """The part of `completion_tokens` that went into reasoning."""

    @property
    def tokens(self) -> int | None:
        prompt, completion = self.prompt_tokens, self.completion_tokens
        return None if prompt is None or completion is None else prompt + completion

    @staticmethod
    def total(usages: Iterable["Usage"]) -> "Usage":
        columns = zip(*map(astuple, [Usage(0, 0, 0, 0.0, 0, 0, 0), *usages]), strict=True)
        return Usage(*(None if None in column else sum(column) for column in columns))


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
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    opaque: Opaque | None = None
    body: str | None = None
    """The server's own JSON, where it answers an outside agent in its protocol. Only the journal keeps it."""

    def usage(self, cost_usd: float | None = None) -> Usage:
        parts = self.cached_tokens, self.cache_write_tokens, self.reasoning_tokens
        return Usage(1, self.prompt_tokens, self.completion_tokens, cost_usd, *parts)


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
    turn: int = 0
    """For a call that the environment made: in which turn, or 0 in its reset."""
    asked: str = ""
    """For an outside agent's call: a hash of its request, before any memory or remedy had changed it."""

    @property
    def usage(self) -> Usage:
        return self.reply.usage(self.cost_usd)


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
    image: int | None = None
    """The observation's, as a place in `Episode.images`."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The numbers that the step reported."""
    call_number: int = 0
    """Which of a reply's several tool calls it plays, counted from 1. The reply is in the first's turn."""
    said: str = ""
    """In an imported log, the agent's words beside the action. Ours are in `calls`."""
    notes: list[Note] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    started_at: float | None = None
    seconds: float | None = None


class AgentRecord(Struct, kw_only=True, omit_defaults=True):
    """What an outside agent did beside its turns."""

    status: int | None = None
    """Its exit status. None if it was stopped, or if something else launched it."""
    stdout: str = ""
    stderr: str = ""
    dropped: list[str] = field(default_factory=list)
    """The parts of its requests that the server's protocol has no place for."""
    changed_at: int | None = None
    """The turn from which its requests were no longer the stored ones."""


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
    """The agent's. `environment_calls` are not in it."""
    opening: str = ""
    """The observation before the first turn."""
    opening_progress: float | None = None
    opening_image: int | None = None
    turns: list[Turn] = field(default_factory=list)
    unfinished_calls: list[Call] = field(default_factory=list)
    """Calls of a last turn that never came to an action."""
    texts: list[str] = field(default_factory=list)
    """Pieces of prompts that are neither an observation nor a reply."""
    images: list[str] = field(default_factory=list)
    """URLs, most often `data:` ones."""
    environment_calls: list[Call] = field(default_factory=list)
    """To a simulated user, or to a model in any other role that the task set has."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """What the user's functions made of it. None where one does not apply."""
    agent: AgentRecord | None = None

    def calls(self) -> Iterator[Call]:
        for turn in self.turns:
            yield from turn.calls
        yield from self.unfinished_calls

    def calls_of(self, role: str) -> list[Call]:
        return [call for call in self.environment_calls if call.role == role]

    def loop_marks(self) -> list[bool]:
        return loop_turns([(turn.state, turn.action) for turn in self.turns])

    def repeat_marks(self) -> list[bool]:
        return repeat_turns([(turn.state, turn.action) for turn in self.turns])

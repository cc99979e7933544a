"""What a task set and its environments must offer. `optional.py` has what they may."""

from collections.abc import Awaitable, Sequence
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from tidegauge.tasks.record import TestResult
from tidegauge.tasks.seeds import digest


class Task(Struct, frozen=True):
    """One problem. `data` is plain JSON data, and is all that its environment needs to be built."""

    id: str
    data: Any = None
    kind: str | None = None

    @property
    def hash(self) -> str:
        return digest(self.data)


class Step(Struct, frozen=True, kw_only=True):
    """The world after a reset or an action."""

    observation: str
    """What can be seen now. It stays true until the next valid action."""
    state: str
    """A canonical key: equal for equal situations, however they were reached or worded."""
    feedback: str = ""
    """What the action did, or why it was refused. Shown once, above the observation."""
    valid: bool = True
    progress: float = 0.0
    solved: bool = False
    lost: bool = False
    action: str | None = None
    """The action in its canonical spelling, so that `LEFT` and `left` count as one."""
    kind: str | None = None
    """The kind of action, such as `move` or `stack`."""
    submits: bool = False
    """Under `auto` termination, the episode ends here, with the verdict that a `finish` would get."""
    changed: bool | None = None
    """Whether the workspace changed. None where there is none."""
    passed: bool | None = None
    """How a run of the visible tests went. None for any other action."""
    tests: Sequence[TestResult] = ()
    diff: str | None = None
    shifted: bool = False
    """The world changed by itself after this action."""
    out_of_turns: bool = False
    """The environment's own limit on turns is reached. Unless solved or lost, it ends as `max_turns`."""

    @property
    def text(self) -> str:
        if self.feedback and self.observation:
            return f"{self.feedback}\n{self.observation}"
        return self.feedback or self.observation


class Tool(Struct, frozen=True):
    """An action as a function that a model can call. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class UnreadableAction(Exception):
    """A reply holds no action. The message tells the model why."""


class ContractError(AssertionError):
    """An environment breaks its contract. The message says how."""


class Environment(Protocol):
    """One episode's world, deterministic given its seed and the actions.

    `rules` and `goal` are read after `reset`. They hold for the whole episode, so neither may describe
    the starting position. `finish` and `give_up` never reach `step`.
    """

    @property
    def rules(self) -> str: ...

    @property
    def goal(self) -> str: ...

    def reset(self, seed: int) -> Step | Awaitable[Step]: ...

    def step(self, action: str) -> Step | Awaitable[Step]: ...


class TaskSet(Protocol):
    """Lists tasks, once and in the parent process, and builds an environment for each episode."""

    def tasks(self) -> Sequence[Task]: ...

    def environment(self, task: Task) -> Environment: ...


def checked(step: object) -> Step:
    """The step, with numpy's scalars made plain, if it can be stored and scored."""
    if not isinstance(step, Step):
        raise ContractError(f"reset() and step() should return a tidegauge.Step, not {type(step).__name__}.")
    try:
        stored = msgspec.json.encode(step, enc_hook=lambda value: value.item())
        plain = msgspec.json.decode(stored, type=Step, strict=False)
    except (ValueError, AttributeError, msgspec.ValidationError) as error:
        raise ContractError(f"This Step cannot be stored: {error}.") from error
    if not 0 <= plain.progress <= 1:
        raise ContractError(f"progress should be from 0 to 1, not {plain.progress}.")
    if plain.solved and plain.lost:
        raise ContractError("A step cannot be both solved and lost.")
    return plain

"""What a task set and its environments must offer."""

from collections.abc import Awaitable, Sequence
from typing import Any, Protocol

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


class Environment(Protocol):
    """One episode's world, deterministic given its seed and the actions.

    `rules` and `goal` are read after `reset`. They hold for the whole episode, so neither may describe
    the starting position. `finish` and `give_up` never reach `step`.

    An environment may also offer:

    - `legal_actions() -> Sequence[str]`: the actions on offer now. One may still be refused.
    - `safe_actions() -> Sequence[str]`: the legal actions that will not be refused and cannot lose.
    - `expert_action() -> str`: a good action from the present state, `finish` once it is solved.
    - `expert_caveat: str | None`: read after each expert action; what the user should know of its play.
    - `examples: Sequence[tuple[str, str]]`: worked (observation, action) pairs for the prompt.
    - `judge(claim, reason) -> Step`: the verdict on a `finish` or `give_up`, as the step's `solved`.
    - `read_action(reply) -> str`: its own way to find the action in a reply; raises `UnreadableAction`.
    - `tools: Sequence[Tool]`: a call of one reaches `step` as JSON, `{"type": NAME, ...}`.
    - `conversation: Sequence[Message]`: a prompt to send as it is, in place of ours.
    - `close()`.
    """

    @property
    def rules(self) -> str: ...

    @property
    def goal(self) -> str: ...

    def reset(self, seed: int) -> Step | Awaitable[Step]: ...

    def step(self, action: str) -> Step | Awaitable[Step]: ...


class TaskSet(Protocol):
    """Lists tasks, once and in the parent process, and builds an environment for each episode.

    It may also offer:

    - `check()`: raises `UserError` for what is missing on this machine.
    - `advice(tasks, max_turns) -> str | None`: a warning to print before play.
    - `has_expert(task) -> bool`: where only some tasks have one.
    - `observability`: `full` if one observation shows the whole state, else `partial`.
    - `incidental: Sequence[str]`: on the class, the settings that do not define a result.
    """

    def tasks(self) -> Sequence[Task]: ...

    def environment(self, task: Task) -> Environment: ...

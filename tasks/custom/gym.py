"""Any Gymnasium environment whose observations and actions are text."""

from dataclasses import field
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal

from msgspec.structs import replace
from pydantic import Field

from tidegauge.tasks.common.abilities import Closes
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.common.settings import Positive, configurable
from tidegauge.tasks.contract import Step, Task


@configurable
class GymTasks(NonBlocking):
    """A task is a seed for `reset`. conf/task/gymnasium.yaml explains the settings."""

    incidental: ClassVar = ("count",)

    env: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    count: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    seed: int = 0
    rules: str | None = None
    goal: str | None = None
    success_return: Positive = 1
    observability: Literal["full", "partial"] | None = None

    def tasks(self) -> list[Task]:
        return [Task(f"seed-{n:03}", derive_seed(self.seed, n)) for n in range(self.count)]

    def environment(self, task: Task) -> "GymEnvironment":
        return GymEnvironment(self, task.data)

    def make(self) -> Any:
        import gymnasium

        if self.env.replace(":", ".").replace(".", "_").isidentifier() and self.env not in gymnasium.registry:
            return resolve_name(self.env)(**self.kwargs)
        return gymnasium.make(self.env, disable_env_checker=True, **self.kwargs)


class GymEnvironment(Closes):
    def __init__(self, settings: GymTasks, seed: int) -> None:
        self._settings = settings
        self._seed = seed
        self._env: Any = None

    def reset(self, seed: int) -> Step:
        """Gymnasium has one seed for the layout and for chance, so the task's is used for both."""
        self._env = self._env or self._settings.make()
        self._return, self._over = 0.0, False
        observation, info = self._env.reset(seed=self._seed)
        if not isinstance(observation, str):
            raise UserError(f"{self._settings.env} should observe text, not {type(observation).__name__}.")
        self.rules = self._settings.rules or str(info.get("rules", "You act in a text environment."))
        self.goal = self._settings.goal or str(info.get("goal", "Do what the observations ask."))
        self._last = Step(observation=observation, state=str(info.get("state", observation)))
        return self._last

    def step(self, action: str) -> Step:
        if self._over:  # Only under `self` termination. Gymnasium forbids stepping on.
            return replace(self._last, feedback="Nothing is left to do.", valid=False)
        observation, reward, terminated, truncated, info = self._env.step(action)
        self._return += float(reward)
        self._over = bool(terminated or truncated)
        share = min(1.0, max(0.0, self._return / self._settings.success_return))
        solved = bool(info.get("success", info.get("is_success", terminated and share > 1 - 1e-9)))
        self._last = Step(
            observation=observation,
            state=str(info.get("state", observation)),
            valid=bool(info.get("valid", True)),
            progress=1.0 if solved else float(info.get("progress", share)),
            solved=solved,
            lost=bool(terminated) and not solved,
            out_of_turns=bool(truncated),
        )
        return self._last

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

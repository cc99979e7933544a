"""`task.toml`, as Harbor 0.26 reads it, and what in it we cannot play."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.settings import Count, NonNegative, Positive

NetworkMode = Literal["no-network", "public", "allowlist"]
User = Annotated[str, BeforeValidator(str)]

_FROM_OUTSIDE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*([KMG])\s*", re.I)
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
# They describe a task, or say what Harbor keeps or reserves for it, and do not bear on its verdict.
_OF_NO_EFFECT = {"schema_version", "version", "task", "metadata", "source", "artifacts"} | {
    f"environment.{key}" for key in ("storage", "storage_mb", "gpu_types")
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, frozen=True)


class _Networked(_Table):
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None


class Agent(_Networked):
    timeout_sec: Positive | None = None
    user: User | None = None


class Verifier(_Networked):
    timeout_sec: Positive = 600
    user: User | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: dict[str, Any] | None = None
    collect: list[Any] = []


class Solution(_Table):
    env: dict[str, str] = {}


class Healthcheck(_Table):
    command: str
    interval_sec: NonNegative = 5
    timeout_sec: Positive = 30
    start_period_sec: NonNegative = 0
    start_interval_sec: NonNegative = 5
    retries: int = 3


class Environment(_Networked):
    build_timeout_sec: Positive = 600
    docker_image: str | None = None
    workdir: str | None = None
    cpus: Positive | None = None
    memory_mb: Count | None = None
    env: dict[str, str] = {}
    allow_internet: bool | None = None
    healthcheck: Healthcheck | None = None
    os: str = "linux"
    gpus: int = 0
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    skills_dir: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_older_memory(cls, table: Any) -> Any:
        if not (isinstance(table, dict) and "memory" in table):
            return table
        if not (size := _SIZE.fullmatch(str(table["memory"]))):
            raise ValueError('memory should be a size such as "2G" or "512M"')
        megabytes = int(float(size[1]) * _MEGABYTES[size[2].upper()])
        if table.get("memory_mb", megabytes) != megabytes:
            raise ValueError("memory and memory_mb disagree")
        return {key: value for key, value in table.items() if key != "memory"} | {"memory_mb": megabytes}


class Config(_Table):
    agent: Agent = Field(default_factory=Agent)
    verifier: Verifier = Field(default_factory=Verifier)
    environment: Environment = Field(default_factory=Environment)
    solution: Solution = Field(default_factory=Solution)
    steps: list[Any] = []
    multi_step_reward_strategy: str | None = None

    @property
    def network_modes(self) -> set[NetworkMode]:
        """The agent's and the tests'. Empty if the task says nothing, which to Harbor is `public`."""
        older: dict[bool | None, NetworkMode] = {True: "public", False: "no-network"}
        base = self.environment.network_mode or older.get(self.environment.allow_internet)
        modes = [phase.network_mode or base for phase in (self.agent, self.verifier)]
        return {mode or "public" for mode in modes} if any(modes) else set()

    def unsupported(self) -> list[str]:
        environment, verifier = self.environment, self.verifier
        needs = {
            "several steps ([[steps]])": self.steps,
            "a second container for its tests ([verifier.environment])": verifier.environment is not None
            or verifier.environment_mode == "separate",
            "commands that collect results (verifier.collect)": verifier.collect,
            "a GPU (environment.gpus)": environment.gpus,
            "a TPU (environment.tpu)": environment.tpu,
            f"{environment.os} (environment.os)": environment.os.lower() != "linux",
            "MCP servers (environment.mcp_servers)": environment.mcp_servers,
            "skills for the agent (environment.skills_dir)": environment.skills_dir,
        }
        return [need for need, asked in needs.items() if asked]

    def unknown_keys(self) -> list[str]:
        return [key for key in _extra_keys(self) if key not in _OF_NO_EFFECT]

    def to_data(self) -> dict[str, Any]:
        """With no defaults, a key that a later release reads leaves the other tasks' hashes as they are."""
        return _known(self)


def resolved(variables: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """A task may ask for `${NAME}`. It could be anyone's, so it gets only the variables that are `passed`."""

    def value(text: str) -> str:
        if not (asked := _FROM_OUTSIDE.fullmatch(text)):
            return text
        name, default = asked.groups()
        if name in passed and name in os.environ:
            return os.environ[name]
        if default is None:
            raise UserError(f"It asks for your variable {name}: set it, and add 'task.pass_env=[{name}]'.")
        return default

    return {name: value(text) for name, text in variables.items()}


def _extra_keys(table: _Table, prefix: str = "") -> Iterator[str]:
    yield from (f"{prefix}{key}" for key in table.model_extra or ())
    for key, value in table:
        if isinstance(value, _Table):
            yield from _extra_keys(value, f"{prefix}{key}.")


def _known(table: _Table) -> dict[str, Any]:
    fields = type(table).model_fields
    given = {key: _known(value) if isinstance(value, _Table) else value for key, value in table}
    return {
        key: value
        for key, value in given.items()
        if key in fields and value != {} and value != fields[key].default
    }

"""How one task's container is made and started: what its folder asks for, under the user's settings."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tidegauge.tasks.harbor.config import Config, Healthcheck, resolved
from tidegauge.tasks.harbor.contents import Part
from tidegauge.tasks.harbor.folders import Problem, TaskFolder
from tidegauge.tasks.sandbox.containers.command import Shell
from tidegauge.tasks.sandbox.containers.container import Container, resource_options
from tidegauge.tasks.sandbox.containers.dockerfile import bases_of
from tidegauge.tasks.sandbox.containers.engine import Engine, Image, ending_of
from tidegauge.tasks.sandbox.contract import SandboxError
from tidegauge.tasks.sandbox.limits import Limits

_PREPARE = 'mkdir -p /logs/verifier /logs/agent /logs/artifacts "$1" && chmod 777 /logs /logs/*'
_OUR_OUTPUT_KB = 64


@dataclass(frozen=True, kw_only=True)
class Setup:
    engine: Engine
    folder: TaskFolder
    problem: Problem
    limits: Limits
    network: bool | None
    """None: as the task says."""
    passed_variables: Collection[str]
    timeout_multiplier: float
    always_build: bool

    @cached_property
    def config(self) -> Config:
        return Config.model_validate(self.problem.config)

    @property
    def has_network(self) -> bool:
        return self.config.network_modes == {"public"} if self.network is None else self.network

    @property
    def may_miss_network(self) -> bool:
        """Nobody has said whether it needs one. Harbor would give it one, and we do not."""
        return self.network is None and not self.config.network_modes

    @property
    def agent_seconds(self) -> float | None:
        return self.config.agent.timeout_sec and self.config.agent.timeout_sec * self.timeout_multiplier

    @property
    def named_image(self) -> str | None:
        """The one that is used as it is, where none is built."""
        is_built = self.always_build and self.problem.has_dockerfile
        return None if is_built else self.config.environment.docker_image

    @property
    def image_names(self) -> list[str]:
        """The named image, or else the bases of the Dockerfile."""
        if self.named_image or not self.problem.has_dockerfile:
            return [*filter(None, [self.named_image])]
        return bases_of((self.folder.path / "environment/Dockerfile").read_text("utf-8-sig", "replace"))

    async def image(self) -> Image:
        seconds = self.config.environment.build_timeout_sec * self.timeout_multiplier
        if self.named_image:
            return await self.engine.pulled(self.named_image, seconds)

        def context() -> nullcontext[Path]:
            self.folder.contents("environment", self.problem)
            return nullcontext(self.folder.path.resolve() / "environment")

        return await self.engine.built(self.problem.hashes["environment"], self.image_names, context, seconds)

    @asynccontextmanager
    async def running(self, image: Image, options: Sequence[str] = ()) -> AsyncIterator[Container]:
        """Ready for work: with Harbor's folders, and past the task's health check."""
        environment = self.config.environment
        resources = resource_options(environment.memory_mb or self.limits.memory_mb, self.limits.processes)
        if environment.cpus:  # An engine refuses more than the machine has.
            resources.append(f"--cpus={min(environment.cpus, os.cpu_count() or 1)}")
        async with Container(self.engine, image).running(
            [*resources, *options],
            network=self.has_network,
            entrypoint=True,
            variables=self.variables({}),
        ) as container:
            await container.as_root(_PREPARE, self.workdir(image))
            yield container

    async def furnish(self, container: Container) -> None:
        """With no Dockerfile to do so, Harbor copies the environment's files to the working folder."""
        if not self.problem.has_dockerfile:
            await self._copy("environment", container, self.workdir(container.image), "")

    async def await_health(self, container: Container) -> None:
        if check := self.config.environment.healthcheck:
            await _await_health(self.shell(container, None), check)

    async def install(self, part: Part, script: str, container: Container) -> None:
        await self._copy(part, container, "/", f"{part}/")
        await container.as_root('chmod a+rx "$1" "$1/$2"', f"/{part}", script)

    def workdir(self, image: Image) -> str:
        return self.config.environment.workdir or image.config.working_dir or "/"

    def variables(self, more: Mapping[str, str]) -> dict[str, str]:
        return resolved({**self.config.environment.env, **more}, self.passed_variables)

    def shell(self, container: Container, user: str | None, variables: Mapping[str, str] = {}) -> Shell:
        """It keeps more of the output than a model is shown."""
        limits = replace(self.limits, output_kb=_OUR_OUTPUT_KB)
        return Shell(container, limits, user, self.workdir(container.image), self.variables(variables))

    async def _copy(self, part: Part, container: Container, to: str, under: str) -> None:
        archive = await asyncio.to_thread(lambda: self.folder.contents(part, self.problem).archive(under))
        await self.engine.call("cp", "-", f"{container.name}:{to}", stdin=archive)


async def _await_health(shell: Shell, check: Healthcheck) -> None:
    """As Docker does: failures count only once the start period is over."""
    counted_from, failures = time.monotonic() + check.start_period_sec, 0
    while True:
        counts = time.monotonic() >= counted_from
        if not (ran := await shell.run(check.command, check.timeout_sec)).status:
            return
        failures += counts
        if counts and failures >= check.retries:
            raise SandboxError(f"The task's health check fails: {ending_of(ran.output.encode())}")
        await asyncio.sleep(check.interval_sec if counts else check.start_interval_sec)

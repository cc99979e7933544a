"""How an outside agent is started: its arguments, its variables, and the sandbox that it runs in."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from tidegauge.controllers.outside.contract import Host
from tidegauge.controllers.outside.program import (
    installation,
    interpreter_of,
    located,
    named_files,
    scripts_modules,
    words_of,
)
from tidegauge.tasks.abilities import ChecksSetup, HasFingerprint, HasIncidentalSettings, offers
from tidegauge.tasks.blocking import run_to_end
from tidegauge.tasks.code.sandbox import Limits, Sandbox, SandboxError
from tidegauge.tasks.code.sandbox_advice import advice
from tidegauge.tasks.code.service import Service
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.optional import HasFiles
from tidegauge.tasks.settings import Count, configurable

SECONDS_FOR_A_VERSION = 60

_VERSION = re.compile(r"\d+(\.\d+)+([\w.+-]*\w)?")
_PLACEHOLDER = re.compile(r"\{(prompt|model|url|mcp_url|has_mcp)\}")
# An SDK would send these in place of the token, or go around the gateway.
_OVERRIDING = (
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
)


@configurable
class Launcher(ChecksSetup, HasFingerprint, HasIncidentalSettings):
    incidental: ClassVar = ("hidden", "install")

    command: str | list[str]
    env: dict[str, str | int | float | bool] = field(default_factory=dict)
    mounts: list[str] | str = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    sandboxed: bool = False
    memory_mb: Count = 4096
    processes: Count = 512
    mcp_arguments: list[str] | None = field(default_factory=list)
    version_arguments: list[str] | None = None
    install: str = ""

    def check(self) -> None:
        for word in self._words[1:2]:
            if re.fullmatch(r"[\w./-]+\.(py|js|mjs|ts|sh)", word) and not Path(word).is_file():
                raise UserError(f"controller.command names {word}, which is not a file.")
        for mount in self._mounts:
            if not mount.exists():
                raise UserError(f"controller.mounts names {mount}, which does not exist.")
        self.service(None)

    @cached_property
    def fingerprint(self) -> str | None:
        """Its version. Another version is another agent, so it makes a new run."""
        return None if self.version_arguments is None else run_to_end(self._version(self.version_arguments))

    def service(self, environment: object) -> Service:
        """Code tasks are played in a sandbox. Elsewhere an agent is the user's own program."""
        own: Sandbox | None = getattr(environment, "sandbox", None) if offers(environment, HasFiles) else None
        files = environment.files if offers(environment, HasFiles) else {} if self.sandboxed else None
        kind = "bubblewrap" if self.sandboxed else own.kind if own else "none"
        tests = own.private if own else ()
        hidden = [Path(each).expanduser().resolve() for each in self.hidden]
        for mount in self._mounts:
            if mount in hidden or any(map(mount.is_relative_to, tests)):
                raise UserError(
                    f"controller.mounts would show {mount}, where the hidden tests or the results are."
                )
        private = [*tests, *hidden]
        programs = [
            *installation(self._program),
            *(named_files(self._words) | scripts_modules(self._words)).values(),
        ]
        private += (copy for folder in programs for copy in folder.glob("python3*/site-packages/tidegauge"))
        limits = Limits(memory_mb=self.memory_mb, processes=self.processes, file_mb=512, disk_mb=1024)
        return Service(Sandbox(kind, limits, private, [*programs, *self._mounts]), files)

    async def try_sandbox(self, environment: object) -> None:
        try:
            async with self.service(environment).started():
                pass
        except SandboxError as error:
            raise UserError(f"{error}\n{advice()}") from error

    def launch(
        self, service: Service, prompt: str, address: str, token: str, host: Host, with_mcp: bool
    ) -> None:
        mcp_url = f"{address}/mcp/{token}"
        values = {"prompt": prompt, "model": host.model_id, "url": f"{address}/v1", "mcp_url": mcp_url}
        values["has_mcp"] = "true" if with_mcp else "false"
        left_out = {*host.key_variables, *_OVERRIDING}
        inherited = {name: value for name, value in service.environment.items() if name not in left_out}
        exempt = ",".join(filter(None, [inherited.get("no_proxy") or inherited.get("NO_PROXY"), "127.0.0.1"]))
        ours = {
            "TIDEGAUGE_PROMPT": prompt,
            "TIDEGAUGE_MODEL": host.model_id,
            "TIDEGAUGE_MCP_URL": mcp_url,
            **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], values["url"]),
            **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"], address),
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], token),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], exempt),
        }
        words = self._words[1:]
        if with_mcp:
            place = words.index("--") if "--" in words else len(words)
            words[place:place] = self.mcp_arguments or ()
        self._run(service, words, inherited, values, ours)

    def _run(
        self,
        service: Service,
        words: Sequence[str],
        inherited: Mapping[str, str],
        values: Mapping[str, str],
        ours: Mapping[str, str],
    ) -> None:
        def filled(text: object) -> str:
            text = str(text).lower() if isinstance(text, bool) else str(text)
            return _PLACEHOLDER.sub(lambda found: values.get(found[1], ""), text)

        # In a sandbox the working folder is the workspace, where a relative path leads nowhere.
        files = named_files(words) if service.confined else {}
        argv = [str(self._program), *(str(files.get(word) or filled(word)) for word in words)]
        interpreter = interpreter_of(self._program)
        path = [inherited.get("PATH", os.defpath), *([str(interpreter.parent)] if interpreter else [])]
        given = {name: filled(value) for name, value in self.env.items()}
        service.run(argv, {**inherited, "PATH": os.pathsep.join(path), **given, **ours})

    async def _version(self, arguments: Sequence[str]) -> str:
        await self.try_sandbox(None)
        service = self.service(None)
        async with service.started():
            bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}  # with no key
            self._run(
                service,
                arguments,
                service.environment if service.confined else bare,
                {"has_mcp": "false"},
                {},
            )
            await asyncio.wait([service.ended], timeout=SECONDS_FOR_A_VERSION)
            ran = await service.stop()
        output = " ".join(f"{ran.channel} {ran.output}".split())
        if ran.status or not (found := _VERSION.search(output)):
            raise UserError(
                f"{self._words[0]} does not start, or tells no version. Its output ends: {output[-300:]}"
            )
        return found[0]

    @cached_property
    def _words(self) -> list[str]:
        return words_of(self.command)

    @cached_property
    def _program(self) -> Path:
        if program := located(name := self._words[0]):
            return program
        fix = f"Install it: {self.install}" if self.install else "Check controller.command."
        fix = "Make it executable, or name its interpreter first." if Path(name).is_file() else fix
        raise UserError(f"The agent's program {name} is not found. {fix}")

    @cached_property
    def _mounts(self) -> list[Path]:
        names = [self.mounts] if isinstance(self.mounts, str) else self.mounts
        return [Path(name).expanduser().resolve() for name in names]

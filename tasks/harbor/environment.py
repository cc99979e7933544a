"""One episode of a Harbor task: a shell in its container, and its tests at the end."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from tidegauge.tasks.code import actions
from tidegauge.tasks.code.actions import Run
from tidegauge.tasks.common.abilities import Closes
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.contract import Step, Tool, UnreadableAction
from tidegauge.tasks.harbor.changes import Changes, changed_work
from tidegauge.tasks.harbor.setup import Setup
from tidegauge.tasks.harbor.verifier import Verifier
from tidegauge.tasks.optional import Clock, HasExpert, HasFiles, HasTools, Judges, Provisions, ReadsActions
from tidegauge.tasks.record.conversation.environment import Follows
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.states import outcome_of
from tidegauge.tasks.record.effects import annotated
from tidegauge.tasks.record.tool_calls import with_declarations
from tidegauge.tasks.sandbox.containers.command import Shell
from tidegauge.tasks.sandbox.containers.service import ContainerService, admit, mount_options
from tidegauge.tasks.sandbox.containers.slots import slot
from tidegauge.tasks.sandbox.contract import Guest, HousesAgents, Ran, Service
from tidegauge.tasks.sandbox.files import Files

RULES = """\
You are an engineer with a shell in a Linux container. Your actions:
{"type": "run", "command": "a bash command"}
{"type": "finish"}
{"type": "give_up", "reason": "why the task cannot be done"}
Files and background processes stay from one command to the next, but each command gets a new shell, in the
working directory, and cannot ask for input. Finish once the task is done. It is then judged by tests that you
cannot see."""
NO_NETWORK = " There is no network."

_COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_LONGEST_COMMAND = 100_000
"""In bytes. Linux allows an argument little more."""


class HarborEnvironment(
    NonBlocking,
    Provisions,
    HasTools,
    HasFiles,
    ReadsActions,
    Judges,
    HasExpert,
    Follows,
    HousesAgents,
    Closes,
):
    tools: Sequence[Tool] = with_declarations([Tool("run", "Run a bash command.", _COMMAND)])
    judges_unfinished: ClassVar[bool] = True

    def __init__(
        self, setup: Setup, verifier: Verifier, tasks_folder: Path, at_once: int, tracks_progress: bool
    ) -> None:
        self.rules = RULES if setup.has_network else RULES + NO_NETWORK
        self.goal = setup.problem.instruction
        self._setup, self._verifier, self._tasks_folder = setup, verifier, tasks_folder
        self._at_once, self._tracks_progress = at_once, tracks_progress
        self._stack = AsyncExitStack()
        self._files: Files = {}
        self._progress: float | None = None
        self._workdir, self._ran_solution = "", False
        # The hash keeps an agent that tries the path from being handed the solution.
        self._solution = f"/solution/solve.sh # {setup.problem.hashes['solution']}"

    @property
    def files(self) -> Files:
        """Those that differ from the image's, each as a short mark of its content."""
        return self._files

    @property
    def brief(self) -> str:
        return self.goal

    async def provision(self, clock: Clock, guest: Guest | None) -> None:
        setup, self._clock = self._setup, clock
        clock.allow(setup.agent_seconds)
        mounts = mount_options(guest.kept_from([self._tasks_folder])) if guest else []
        with clock.stopped(None):
            await self._stack.enter_async_context(slot(self._at_once))
        with clock.stopped("its image and its container"):
            image = await setup.image()
            self._container = await self._stack.enter_async_context(setup.running(image, mounts))
            await setup.furnish(self._container)
            await setup.await_health(self._container)
            if guest:
                await admit(guest, self._container)
            self._workdir, self._changes = setup.workdir(image), Changes(self._container)
            self._files = await self._changes.look()
        await self._measure_progress()

    def reset(self, seed: int) -> Step:
        return replace(self._step(""), observation=f"The working directory is {self._workdir}.")

    async def close(self) -> None:
        await self._stack.aclose()

    def read_action(self, reply: str) -> str:
        return actions.spelled(actions.parse(reply, self.tools))

    async def step(self, text: str) -> Step:
        """A controller of the user's own, or a person, may give the bare command."""
        try:
            action = actions.parse(text, self.tools) if text.lstrip().startswith('{"') else Run(text)
            if not isinstance(action, Run):
                raise UnreadableAction(f'Write this action on its own: {{"type": "{action.kind}"}}')
            if "\0" in action.command or len(action.command.encode()) > _LONGEST_COMMAND:
                raise UnreadableAction(f"A command may have {_LONGEST_COMMAND:,} bytes, and no NUL.")
        except UnreadableAction as problem:
            return replace(self._step(str(problem)), valid=False)
        result, spelled = await self._run(action.command), actions.spelled(action)
        move = Move(action=spelled, kind="run", observation=result, files=await self._look())
        return replace(await self.follow(move), action=spelled)

    def service(self, guest: Guest) -> Service:
        guest.kept_from([self._tasks_folder])

        @asynccontextmanager
        async def opened() -> AsyncIterator[Shell]:
            yield self._setup.shell(self._container, self._setup.config.agent.user)

        return ContainerService(opened(), lambda _: self._look())

    async def follow(self, move: Move) -> Step:
        before = self._files
        self._files = before if move.files is None else move.files
        if changed := changed_work(before, self._files, self._workdir):
            await self._measure_progress()
        seen = annotated(move.as_turn())  # A task names no test command, so its checks are read as in a log.
        kind = "test" if seen.check == "test" else "patch" if changed and seen.effect == "edit" else seen.kind
        return replace(
            self._step(move.observation, outcome_of(move)),
            valid=move.valid or seen.passed is False,
            kind=kind,
            changed=bool(changed),
            diff=self._changes.diff(before, self._files, changed) if changed else None,
            passed=seen.passed,
            tests=seen.tests,
            submits=self._progress == 1,
        )

    async def judge(self, claim: str, reason: str) -> Step:
        """As in Harbor, the tests alone decide, whatever the agent says."""
        with self._clock.stopped("its tests"):
            verdict = await self._verifier.verdict(self._container)
        self._progress = verdict.progress if self._tracks_progress else None
        metrics = {"reward": verdict.reward}
        return replace(self._step(""), solved=verdict.solved, tests=verdict.tests, metrics=metrics)

    def expert_action(self) -> str:
        if not self._setup.problem.has_solution:
            raise UserError("The oracle needs this task's solution/solve.sh.")
        return "finish" if self._ran_solution else actions.spelled(Run(self._solution))

    async def _run(self, command: str) -> str:
        setup, seconds = self._setup, self._clock.seconds_left
        if command == self._solution:
            self._ran_solution = True
            await setup.install("solution", "solve.sh", self._container)
            variables = {"DEBIAN_FRONTEND": "noninteractive", **setup.config.solution.env}
        else:
            seconds, variables = min(setup.limits.seconds, seconds or setup.limits.seconds), {}
        shell = replace(setup.shell(self._container, setup.config.agent.user, variables), limits=setup.limits)
        return _told(await shell.run(command, seconds))

    async def _look(self) -> Files:
        with self._clock.stopped("a list of its changed files"):
            return await self._changes.look()

    async def _measure_progress(self) -> None:
        if self._tracks_progress:
            with self._clock.stopped("its tests"):
                self._progress = await self._verifier.progress(self._container)

    def _step(self, feedback: str, outcome: str = "") -> Step:
        files = {ascii(path): mark for path, mark in self._files.items()}
        state = digest(files, outcome or feedback)
        return Step(observation="", feedback=feedback, state=state, progress=self._progress, changed=False)


def _told(ran: Ran) -> str:
    stopped = "\n[Stopped at the time limit.]" if ran.timed_out else ""
    return f"Exit status {ran.status}.\n{ran.output}".rstrip() + stopped

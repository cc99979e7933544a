"""The loop: observe, decide, act, record, check budgets."""

import time
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidegauge.controllers.contract import Controller, Exchange, Scene, decision_of
from tidegauge.controllers.models.contract import ContextOverflow, ModelFailure
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.components import factory
from tidegauge.pipeline.handle import Handle
from tidegauge.pipeline.spec import RunSpec
from tidegauge.tasks.awaiting import awaited
from tidegauge.tasks.contract import Task, TaskSet
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Ending, Episode, Turn, Usage
from tidegauge.tasks.referee import Referee
from tidegauge.tasks.seeds import derive_seed, digest

FIRST_PROMPT_TOO_LONG = "The first prompt does not fit the model's context: give the server a longer one."


class Rig:
    """A run's parts, ready to play episodes."""

    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.task_set: TaskSet = factory(spec.task)()
        self.new_controller = factory(spec.controller)
        self.new_memory = factory(spec.memory)
        self._secrets = Secrets([spec.model and spec.model.node, spec.controller, spec.task])

    def luck(self, task: Task, repeat: int) -> int:
        """An episode's seed. It ignores the settings being compared, so that all arms meet the same luck."""
        return derive_seed(self.spec.seed, task.id, repeat)

    async def play(
        self, task: Task, repeat: int, handle: Handle, controller: Controller | None = None
    ) -> Episode:
        episode = Episode(
            task_id=task.id,
            repeat=repeat,
            task_hash=task.hash,
            task_kind=task.kind,
            ending="error",
            success=None,
        )
        try:
            async with self._stage(task, self.luck(task, repeat), handle) as (referee, scene):
                controller = controller or self.new_controller()
                episode.ending = await self._loop(controller, referee, scene, handle, episode)
        except ContextOverflow as error:
            if episode.turns:
                episode.ending = "context_overflow"
            else:
                episode.error = f"{FIRST_PROMPT_TOO_LONG} {error}"
        except (ModelFailure, UserError) as error:
            episode.ending, episode.error = "error", self._secrets.hide(str(error))
        except Exception:
            episode.ending, episode.error = "error", self._secrets.hide(traceback.format_exc())
        episode.success = None if episode.ending == "error" else episode.ending == "solved"
        episode.unfinished_calls, episode.texts = handle.calls, handle.transcript.texts
        episode.usage = Usage.total(call.usage for call in episode.calls())
        return episode

    async def rehearse(self, task: Task, model: object) -> None:
        """Set up an episode without playing it, to find what would fail in all of them."""
        handle = Handle(0, getattr(model, "action_format", "text"))
        async with self._stage(task, 0, handle) as (_, scene):
            controller = self.new_controller()
            for method in getattr(controller, "needs", ()):
                if not hasattr(scene.environment, method):
                    raise UserError(f"This controller needs {method}(), which the task set does not offer.")
            getattr(controller, "rehearse", lambda _: None)(scene)

    @asynccontextmanager
    async def _stage(self, task: Task, luck: int, handle: Handle) -> AsyncIterator[tuple[Referee, Scene]]:
        environment = self.task_set.environment(task)
        try:
            referee = Referee(environment, self.spec.termination)
            opening = await referee.start(derive_seed(luck, "environment"))
            scene = Scene(
                environment=environment,
                observation=opening.text,
                state=opening.state,
                max_turns=self.spec.budget.max_turns,
                termination=self.spec.termination,
                seed=derive_seed(luck, "controller"),
                model=handle,
                memory=self.new_memory(),
            )
            yield referee, scene
        finally:
            await awaited(getattr(environment, "close", lambda: None)())

    async def _loop(
        self, controller: Controller, referee: Referee, scene: Scene, handle: Handle, episode: Episode
    ) -> Ending:
        episode.opening, episode.opening_progress = scene.observation, referee.step.progress
        seconds = 0.0
        while True:
            started_at = time.time()
            handle.begin_turn(scene.observation)
            decision = await decision_of(controller, scene)
            step = await referee.act(decision.action)
            calls, took = handle.end_turn()
            turn = Turn(
                state=_short(scene.state),
                action=decision.raw if decision.action is None else step.action or decision.action,
                observation=step.text,
                valid=bool(step.valid),
                progress=float(step.progress),
                kind=step.kind,
                unreadable=decision.action is None,
                truncated=decision.truncated,
                calls=calls,
                started_at=round(started_at, 3),
                seconds=round(took, 4),
            )
            episode.turns.append(turn)
            scene.history.append(
                Exchange(
                    scene.turn,
                    scene.state,
                    scene.observation,
                    decision.said,
                    turn.action,
                    turn.observation,
                    turn.valid,
                )
            )
            scene.observation, scene.state = turn.observation, step.state
            seconds += turn.seconds or 0
            if ending := referee.ending or self._spent(len(episode.turns), seconds, handle):
                return ending

    def _spent(self, turns: int, seconds: float, handle: Handle) -> Ending | None:
        budget = self.spec.budget
        if turns >= budget.max_turns:
            return "max_turns"
        if budget.max_tokens and handle.tokens >= budget.max_tokens:
            return "max_tokens"
        if budget.max_cost and handle.cost >= budget.max_cost:
            return "max_cost"
        if budget.max_seconds and seconds >= budget.max_seconds:
            return "max_seconds"
        return None


def _short(state: str) -> str:
    return state if len(state) <= 24 else digest(state)

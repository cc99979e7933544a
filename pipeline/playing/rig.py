"""A run's parts, built and ready to play episodes."""

import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

from tidegauge.controllers.contract import Controller, Remedy, Scene
from tidegauge.controllers.models.contract import ContextOverflow, ModelFailure
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.controllers.remedies import Remedied
from tidegauge.pipeline.planning.components import factory
from tidegauge.pipeline.planning.spec import RunSpec
from tidegauge.pipeline.playing.guests import hosted, is_guest
from tidegauge.pipeline.playing.handle import MOST_CALLS_IN_A_TURN, Door, Handle, Meter, OverBudget
from tidegauge.pipeline.playing.loop import play_turns
from tidegauge.pipeline.playing.recorded import Recorded
from tidegauge.tasks.awaiting import Sideline, awaited
from tidegauge.tasks.contract import Task, TaskSet
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Episode, Usage
from tidegauge.tasks.referee import Referee
from tidegauge.tasks.seeds import derive_seed

FIRST_PROMPT_TOO_LONG = "The first prompt does not fit the model's context: give the server a longer one."


class Rig:
    def __init__(self, spec: RunSpec, task_set: TaskSet | None = None) -> None:
        self.spec = spec
        self.task_set: TaskSet = task_set or factory(spec.task)()
        self.new_controller = factory(spec.controller)
        self.new_memory = factory(spec.memory)
        self.new_remedies = [factory(node) for node in spec.remedies.values()]
        self._secrets = Secrets([*(model.node for model in spec.models.values()), spec.controller, spec.task])

    def meter(self, task: Task, repeat: int, doors: dict[str, Door] | None = None) -> Meter:
        """An episode's seed ignores the settings being compared, so that all arms meet the same luck."""
        fork = self.spec.fork
        return Meter(
            derive_seed(self.spec.seed, task.id, repeat),
            self.spec.budget,
            doors,
            fork.identity if fork else None,
        )

    async def play(
        self, task: Task, repeat: int, meter: Meter, controller: Controller | None = None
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
            async with self._stage(task, meter, controller) as (controller, remedies, referee, scene):
                player = Remedied(controller, remedies) if remedies else controller
                if self.spec.fork:
                    kept = self.spec.fork.turns[task.id, repeat]
                    player = Recorded(kept, then=player)
                    # The stored turns are free, but the budget that they used is not given back.
                    spent = Usage.total(call.usage for turn in kept for call in turn.calls)
                    meter.tokens = (spent.prompt_tokens or 0) + (spent.completion_tokens or 0)
                    meter.cost = spent.cost_usd or 0
                episode.ending = await play_turns(player, referee, scene, meter, episode)
                await _call(controller, "end", scene)
        except OverBudget as over:
            episode.ending = over.ending
            if over.ending == "error":
                episode.error = f"The controller made {MOST_CALLS_IN_A_TURN} calls without taking an action."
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
        episode.unfinished_calls, episode.texts = meter.end_turn()[0], meter.transcript.texts
        episode.usage = Usage.total(call.usage for call in episode.calls())
        if not (self.spec.models or self.spec.baseline):
            episode.usage = Usage(None, None, None, None)  # It may call a model that we do not see.
        return episode

    async def rehearse(self, task: Task) -> None:
        """Set up an episode without playing it, to find what would fail in all of them."""
        async with self._stage(task, Meter(0, self.spec.budget)) as (controller, remedies, _, scene):
            for name, part in [("controller", controller), *(("remedy", remedy) for remedy in remedies)]:
                for offer in getattr(part, "needs", ()):
                    if not hasattr(scene.environment, offer):
                        raise UserError(f"This {name} needs `{offer}`, which the task set does not offer.")
            getattr(controller, "rehearse", lambda _: None)(scene)

    @asynccontextmanager
    async def _stage(
        self, task: Task, meter: Meter, controller: Controller | None = None
    ) -> AsyncIterator[tuple[Controller, list[Remedy], Referee, Scene]]:
        async with AsyncExitStack() as stack:
            # All of an episode's blocking code runs on one thread, which suits connections and the like.
            thread = stack.enter_context(closing(Sideline()))
            build = self.task_set.environment
            environment = hosted(
                await thread.call(build, task) if is_guest(self.task_set) else build(task), thread
            )
            stack.push_async_callback(_call, environment, "close")
            controller = controller or hosted(self.new_controller(), thread)
            stack.push_async_callback(_call, controller, "close")
            referee = Referee(environment, self.spec.termination)
            opening = await referee.start(derive_seed(meter.luck, "environment"))
            scene = Scene(
                environment=environment,
                observation=opening.text,
                view=opening.observation,
                state=opening.state,
                max_turns=self.spec.budget.max_turns,
                termination=self.spec.termination,
                seed=derive_seed(meter.own_luck, "controller"),
                model=Handle(meter, "model"),
                worker=Handle(meter, "worker"),
                memory=hosted(self.new_memory(), thread),
            )
            yield controller, [hosted(new(), thread) for new in self.new_remedies], referee, scene


async def _call(part: object, method: str, *arguments: object) -> None:
    if optional := getattr(part, method, None):
        await awaited(optional(*arguments))

"""Scripted controllers that mark the floor and the ceiling of a task set. They are not models."""

from collections.abc import Sequence
from typing import ClassVar

from tidegauge.controllers.contract import Scene
from tidegauge.tasks.common.abilities import required
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.optional import EXPERT_CAVEAT, HasExpert, ListsSafeActions


@configurable
class RandomController(NonBlocking):
    """Draws among the legal actions or, with `safe`, among those that will not be refused."""

    baseline: ClassVar[bool] = True

    safe: bool = False

    @property
    def needs(self) -> Sequence[str]:
        return ["safe_actions" if self.safe else "legal_actions"]

    def decide(self, scene: Scene) -> str:
        actions = (
            required(scene.environment, ListsSafeActions).safe_actions()
            if self.safe
            else scene.legal_actions()
        )
        return scene.random.choice(actions) if actions else "give_up no action is left"


@configurable
class Oracle(NonBlocking):
    """Plays the environment's own expert, which may see what a model cannot."""

    baseline: ClassVar[bool] = True
    needs: ClassVar[Sequence[str]] = ["expert_action"]

    async def decide(self, scene: Scene) -> str:
        action: str = await scene.thread.call(required(scene.environment, HasExpert).expert_action)
        if caveat := EXPERT_CAVEAT.of(scene.environment):
            scene.note("oracle", caveat, shown=False)
        return action

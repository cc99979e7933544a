"""Scripted controllers that mark the floor and the ceiling of a task set. They are not models."""

from collections.abc import Sequence
from typing import ClassVar

from tidegauge.controllers.contract import Scene
from tidegauge.tasks.awaiting import awaited
from tidegauge.tasks.settings import configurable


@configurable
class RandomController:
    """Draws among the legal actions or, with `safe`, among those that will not be refused."""

    baseline: ClassVar[bool] = True

    safe: bool = False

    @property
    def needs(self) -> Sequence[str]:
        return ["safe_actions" if self.safe else "legal_actions"]

    def decide(self, scene: Scene) -> str:
        actions: Sequence[str] = getattr(scene.environment, self.needs[0])()
        return scene.random.choice(actions) if actions else "give_up no action is left"


@configurable
class Oracle:
    """Plays the environment's own expert, which may see what a model cannot."""

    baseline: ClassVar[bool] = True
    needs: ClassVar[Sequence[str]] = ["expert_action"]

    async def decide(self, scene: Scene) -> str:
        action: str = await awaited(getattr(scene.environment, self.needs[0])())
        if caveat := getattr(scene.environment, "expert_caveat", None):
            scene.note("oracle", caveat, shown=False)
        return action

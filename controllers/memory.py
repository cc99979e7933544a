"""Which past turns a model is shown."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from tidegauge.controllers.contract import Exchange, Scene
from tidegauge.tasks.settings import configurable


@configurable
class FullMemory:
    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return scene.history


@configurable
class NoMemory:
    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return ()


@configurable
class WindowMemory:
    """The last `window` turns."""

    window: Annotated[int, Field(ge=0)] = 5

    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return scene.history[-self.window :] if self.window else ()

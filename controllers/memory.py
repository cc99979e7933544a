"""Which past turns a model is shown."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from tidegauge.controllers.contract import Exchange, Scene
from tidegauge.controllers.optional import IsNoMemory
from tidegauge.tasks.blocking import NonBlocking
from tidegauge.tasks.settings import configurable


@configurable
class FullMemory(NonBlocking):
    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return scene.history


@configurable
class NoMemory(NonBlocking, IsNoMemory):
    no_memory: ClassVar[bool] = True

    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return ()


@configurable
class WindowMemory(NonBlocking, IsNoMemory):
    """The last `window` turns."""

    window: Annotated[int, Field(ge=0)] = 5

    @property
    def no_memory(self) -> bool:
        return self.window == 0

    def recall(self, scene: Scene) -> Sequence[Exchange]:
        return scene.history[-self.window :] if self.window else ()

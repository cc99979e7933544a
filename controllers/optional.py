"""The optional abilities of controllers, memories and remedies."""

from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from typing import ClassVar, Protocol

from tidegauge.controllers.contract import Scene
from tidegauge.tasks.abilities import Closes, HasFingerprint


class UsesModel(Protocol):
    @property
    @abstractmethod
    def uses_model(self) -> bool:
        """Whether it calls `scene.model`."""


class UsesWorker(Protocol):
    @property
    @abstractmethod
    def uses_worker(self) -> bool:
        """Whether it calls `scene.worker`."""


class UsesMemory(Protocol):
    @property
    @abstractmethod
    def uses_memory(self) -> bool:
        """False for a controller that ignores `scene.memory`. Cells that differ only there then run once."""


class IsBaseline(Protocol):
    @property
    @abstractmethod
    def baseline(self) -> bool:
        """True for a script with no memory, which the results mark as one."""


class IsInteractive(Protocol):
    @property
    @abstractmethod
    def interactive(self) -> bool:
        """True for a controller that needs the terminal, and so plays one episode at a time."""


class IsNoMemory(Protocol):
    @property
    @abstractmethod
    def no_memory(self) -> bool:
        """True for a memory that recalls nothing. The Memory Index is measured against its run."""


class HasNeeds(Protocol):
    @property
    @abstractmethod
    def needs(self) -> Sequence[str]:
        """The optional members of an environment that it cannot do without."""


class CountsCalls(Protocol):
    @property
    @abstractmethod
    def calls_per_turn(self) -> int:
        """The most that it makes, for a dry run. Without this a controller counts 1, and other parts 0."""


class Rehearses(Protocol):
    @abstractmethod
    def rehearse(self, scene: Scene) -> Awaitable[None] | None:
        """Called once before play, to fail on whatever would fail in every episode."""


class SeesEnd(Protocol):
    @abstractmethod
    def end(self, scene: Scene) -> Awaitable[None] | None:
        """Called on a controller after the last turn."""


class AppliesToRequests(Protocol):
    @property
    @abstractmethod
    def applies_to_requests(self) -> bool:
        """True for a memory or a remedy that also works on an outside agent's requests."""


class ForAnyAgent(AppliesToRequests):
    applies_to_requests: ClassVar[bool] = True


class Shortens(Protocol):
    @abstractmethod
    def shortened(self, result: str) -> str:
        """A memory's version of each result that is shown, the latest too. It must not shorten twice."""


class Reviews(Protocol):
    @abstractmethod
    def review(self, scene: Scene, action: str) -> Awaitable[str | None] | str | None:
        """A remedy's text withholds the action, spends the turn, and is what the controller is told."""


_OF_ALL = (UsesModel, UsesWorker, HasNeeds, CountsCalls, HasFingerprint)
OF_CONTROLLERS = (*_OF_ALL, UsesMemory, IsBaseline, IsInteractive, Rehearses, SeesEnd, Closes)
OF_MEMORIES = (*_OF_ALL, IsNoMemory, AppliesToRequests)
OF_REMEDIES = (*_OF_ALL, Reviews, AppliesToRequests)

"""Optional abilities. Each is a Protocol with one member, and `offers` asks whether a part has it.

A part is whatever a config names: a task set, an environment, a controller, a memory, a remedy or a model.
Our parts inherit their abilities, so that mypy checks them. A user's part only needs the member.
"""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Protocol, TypeGuard, TypeVar

from tidegauge.tasks.errors import UserError

A = TypeVar("A")


class Closes(Protocol):
    @abstractmethod
    def close(self) -> Awaitable[None] | None:
        """Called once the part is no longer needed, however play ended."""


class ChecksSetup(Protocol):
    @abstractmethod
    def check(self) -> None:
        """Raise `UserError` for whatever is missing on this machine. It may not use the network."""


class HasFingerprint(Protocol):
    @property
    @abstractmethod
    def fingerprint(self) -> object:
        """Plain data that defines the part's behaviour beyond its settings, such as a prompt's text."""


class HasIncidentalSettings(Protocol):
    @property
    @abstractmethod
    def incidental(self) -> Sequence[str]:
        """The settings that do not define a result. It is read from the class."""


def offers(part: object, ability: type[A]) -> TypeGuard[A]:
    """Unlike `isinstance`, this sees a member that a wrapper forwards, on every version of Python."""
    return getattr(part, _member(ability), None) is not None


def required(part: object, ability: type[A]) -> A:
    if not offers(part, ability):
        raise UserError(f"{type(part).__name__} has no `{_member(ability)}`, which is needed here.")
    return part


def near_misses(part: object, abilities: Sequence[type]) -> Iterator[str]:
    """A sentence for each member that looks like a misspelling of an ability which the part lacks."""
    names = [_member(ability) for ability in abilities]
    own = {name.lower(): name for name in dir(part) if name not in names and not name.startswith("_")}
    for ability, name in zip(abilities, names, strict=True):
        if hasattr(part, name):
            continue
        for close in get_close_matches(name, own, cutoff=0.8):
            # An attribute `closed` is no attempt at the method `close`.
            if callable(getattr(type(part), own[close], None)) == callable(getattr(ability, name)):
                yield f"{type(part).__name__} has `{own[close]}`, which is ignored. Did you mean `{name}`?"


def _first_member(ability: type) -> str:
    return next(name for name in vars(ability) if not name.startswith("_"))


_member: Callable[[type], str] = cache(_first_member)

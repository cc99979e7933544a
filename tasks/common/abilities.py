"""Optional abilities. A method is a Protocol with one member, which `offers` asks for. A value is a `Trait`.

A part is whatever a config names: a task set, an environment, a controller, a memory, a remedy or a model.
Our parts inherit the Protocols, so that mypy checks them. A user's part only needs the member.
"""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Generic, Protocol, TypeGuard, TypeVar

from tidegauge.tasks.common.errors import UserError

A = TypeVar("A")


@dataclass(frozen=True)
class Trait(Generic[A]):
    """A value that a part may state, as an attribute or a property of this name."""

    name: str
    default: A

    def of(self, part: object) -> A:
        value: A | None = getattr(part, self.name, None)
        return self.default if value is None else value


class Closes(Protocol):
    @abstractmethod
    def close(self) -> Awaitable[None] | None:
        """Called once the part is no longer needed, however play ended."""


class ChecksSetup(Protocol):
    @abstractmethod
    def check(self) -> None:
        """Raise `UserError` for whatever is missing on this machine. It may not use the network."""


FINGERPRINT = Trait[object]("fingerprint", None)
"""Plain data that defines the part's behaviour beyond its settings, such as a prompt's text."""
INCIDENTAL = Trait[Sequence[str]]("incidental", ("base_url", "api_key_env"))
"""The settings that do not define a result. It is read from the class."""


def offers(part: object, ability: type[A]) -> TypeGuard[A]:
    """Unlike `isinstance`, this sees a member that a wrapper forwards, on every version of Python."""
    return getattr(part, _member(ability), None) is not None


def required(part: object, ability: type[A]) -> A:
    if not offers(part, ability):
        raise UserError(f"{type(part).__name__} has no `{_member(ability)}`, which is needed here.")
    return part


def near_misses(part: object, abilities: Sequence[object]) -> Iterator[str]:
    """A sentence for each member that looks like a misspelling of an ability which the part lacks."""
    names = [each.name if isinstance(each, Trait) else _member(each) for each in abilities]
    own = {name.lower(): name for name in dir(part) if name not in names and not name.startswith("_")}
    for ability, name in zip(abilities, names, strict=True):
        if hasattr(part, name):
            continue
        for close in get_close_matches(name, own, cutoff=0.8):
            # An attribute `closed` is no attempt at the method `close`.
            if callable(getattr(type(part), own[close], None)) == callable(getattr(ability, name, None)):
                yield f"{type(part).__name__} has `{own[close]}`, which is ignored. Did you mean `{name}`?"


def _first_member(ability: object) -> str:
    return next(name for name in vars(ability) if not name.startswith("_"))


_member: Callable[[object], str] = cache(_first_member)

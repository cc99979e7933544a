"""Constructor arguments that check themselves, for the classes that Hydra builds."""

from typing import Annotated, TypeVar, cast, dataclass_transform

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]

_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@dataclass_transform(kw_only_default=True)
def configurable(cls: type[T]) -> type[T]:
    """Make a keyword-only dataclass that refuses unknown keys, wrong types and values out of range."""
    return cast(type[T], dataclass(cls, kw_only=True, eq=False, config=_STRICT))

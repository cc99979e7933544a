"""Contracts accept sync and async methods alike."""

from collections.abc import Awaitable
from typing import TypeVar, cast

T = TypeVar("T")


async def awaited(result: T | Awaitable[T]) -> T:
    # Cheaper than inspect.isawaitable, and this runs several times a turn.
    return await cast(Awaitable[T], result) if hasattr(result, "__await__") else result

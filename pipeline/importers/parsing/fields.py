"""Taking values out of JSON whose shape nobody promised."""

import json
import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from tidegauge.pipeline.importers.contract import Unreadable

Object = dict[str, Any]
Record = TypeVar("Record", bound=Struct)


def at(value: Any, *keys: str) -> Any:
    """What lies under the keys, or None where the way ends."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def first_of(value: Any, *keys: str) -> Any:
    """For what producers spell in several ways."""
    for key in keys if isinstance(value, dict) else ():
        if (found := value.get(key)) is not None:
            return found
    return None


def filled(kept: Record, other: Record, lacking: tuple[object, ...] = (None,)) -> Record:
    """With what only the other record of the same thing has."""
    return replace(
        kept, **{name: getattr(other, name) for name, value in asdict(kept).items() if value in lacking}
    )


def decoded(text: Any) -> Any:
    """None unless it is a text of JSON."""
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return None


def has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(map(value.__contains__, keys))


def objects(value: Any, name: str) -> list[Object]:
    if not isinstance(value, list):
        raise Unreadable(f"`{name}` is missing or is not a list")
    for position, item in enumerate(value, 1):
        if not isinstance(item, dict):
            raise Unreadable(f"entry {position} of `{name}` is not an object")
    return value


def listed(value: Any) -> list[Object]:
    """The objects in a list that a log may leave out."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_list(value: Any) -> list[Any]:
    """For what a log may write as one item or as a list of them, such as a message's content."""
    return value if isinstance(value, list) else [value]


def string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def identifier(value: Any, name: str) -> str:
    if not isinstance(value, str | int):
        raise Unreadable(f"`{name}` is missing, or is neither text nor a whole number")
    return str(value)


def number(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, int):
        return value if abs(value) < 2**63 else None
    return value if isinstance(value, float) and math.isfinite(value) else None


def count(value: Any) -> int | None:
    found = number(value)
    return None if found is None or found < 0 else int(found)


def total(values: Iterable[Any]) -> float | None:
    """None unless there are values, and all are known."""
    numbers = [number(value) for value in values]
    return sum(filter(None, numbers)) if numbers and None not in numbers else None


def full_marks(reward: Any) -> bool | None:
    if reward is not None and not isinstance(reward, int | float):
        raise Unreadable(f"the reward {reward!r:.40} is not a number")
    found = number(reward)
    return None if found is None else found >= 1 - 1e-6


def moment(value: Any) -> float | None:
    """Seconds since 1970. A time with no zone is taken as UTC, so that every machine reads the same."""
    if not isinstance(value, str):
        return number(value)
    try:
        time = datetime.fromisoformat(value)
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def elapsed(start: Any, end: Any) -> float | None:
    """Between two times as a log writes them."""
    start, end = moment(start), moment(end)
    return None if start is None or end is None or end < start else end - start

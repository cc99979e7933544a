"""What a tool returned, as plain data that is the same in every process."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from tidegauge.tasks.contract import ContractError


def as_text(result: object) -> str:
    if result is None:
        return "Done."
    data = plain(result)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return plain(value.model_dump())
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if hasattr(value, "keys"):  # a mapping, or a database's row
        return {str(plain(key)): plain(value[key]) for key in value.keys()}  # noqa: SIM118
    if isinstance(value, set | frozenset):  # Each process orders texts in its own way.
        return sorted(map(plain, value), key=repr)
    if isinstance(value, list | tuple | Iterator):
        return [*map(plain, value)]
    return to_jsonable_python(value, fallback=_described)


def _described(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's and pandas' values
        return plain(value.tolist())
    if " at 0x" in str(value):
        raise ContractError(f"A model cannot read {type(value)}. Return a text or JSON data.")
    return str(value)

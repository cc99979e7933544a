"""Reading stored records, and telling those that are damaged or come from a newer release."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.record.episode import VERSION

T = TypeVar("T")

HOW_TO_MEND = (
    "Launch this run again under the same name, which rebuilds it from the journal with no call; "
    "config.yaml in its folder has its settings. For imported logs, delete its folder and analyze them again."
)


class _Versioned(Struct):
    version: int = VERSION


class Damaged(UserError):
    pass


def decode(content: bytes, kind: type[T], where: object, advice: str = HOW_TO_MEND) -> T:
    """Read one stored record, or say where and why it cannot be read."""
    try:
        try:
            record = msgspec.json.decode(content, type=kind)
        except msgspec.ValidationError:
            _check_version(msgspec.json.decode(content, type=_Versioned), where)
            raise
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{where} is damaged: {error}. {advice}") from error
    _check_version(
        record if hasattr(record, "version") else msgspec.json.decode(content, type=_Versioned), where
    )
    return record


def _check_version(record: Any, where: object) -> None:
    if record.version > VERSION:
        raise UserError(f"{where} has format version {record.version}, which needs a newer tidegauge.")


def records_in(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (
            (line for line in file if not line.isspace()) if ".jsonl" in path.suffixes else [file.read()]
        )


def is_whole(record: bytes, kind: type, path: Path) -> bool:
    try:
        decode(record, kind, path)
    except Damaged:
        return False
    return True

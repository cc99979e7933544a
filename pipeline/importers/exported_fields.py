"""What an export has no place for travels beside it as plain data, so that the episode reads back whole."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.tasks.record.episode import VERSION, Episode, Turn


def other_fields(record: Episode | Turn, placed: Collection[str]) -> dict[str, Any]:
    if isinstance(record, Episode):
        record, placed = msgspec.structs.replace(record, turns=[]), {*placed, "turns"}
    return {name: value for name, value in msgspec.to_builtins(record).items() if name not in placed}


def rejoined(episode: Mapping[str, Any], turns: Sequence[Mapping[str, Any]]) -> Episode:
    try:
        whole = msgspec.convert({**episode, "turns": turns}, Episode)
    except msgspec.ValidationError as error:
        raise Unreadable(f"a damaged export: {error}.") from error
    if whole.version > VERSION:
        raise Unreadable(f"format version {whole.version} needs a newer tidegauge.")
    return whole

"""ATIF that `tidegauge export` wrote, which keeps under `extra.tidegauge` what ATIF has no place for."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Options, Unreadable
from tidegauge.pipeline.importers.exported_fields import rejoined
from tidegauge.pipeline.importers.formats import atif
from tidegauge.pipeline.importers.parsing.fields import at, has
from tidegauge.tasks.record.episode import Episode


def recognises(log: Log, options: Options) -> bool:
    return has(at(log.json, "extra"), "tidegauge") and atif.recognises(log, options)


def read(log: Log, options: Options) -> Iterator[Episode]:
    try:
        opening, *steps = log.json["steps"]
        episode = log.json["extra"]["tidegauge"] | {"opening": opening["message"]}
        turns = [_turn(step) for step in steps]
    except (LookupError, TypeError, ValueError) as error:
        raise Unreadable(
            f"not as it was exported ({error!r}). --format atif reads it as plain ATIF."
        ) from error
    yield rejoined(episode, turns)


def _turn(step: dict[str, Any]) -> dict[str, Any]:
    (call,), (result,) = step["tool_calls"], step["observation"]["results"]
    # The record wins, since it holds the preview of a long action.
    return {
        "action": call["arguments"]["action"],
        "observation": result["content"],
        **step["extra"]["tidegauge"],
    }

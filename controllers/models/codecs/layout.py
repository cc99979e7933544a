"""Giving a reply back block for block, as providers that sign their reasoning demand.

A reply's layout is its list of blocks, less the text and the calls that the message holds anyway.
"""

import json
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.contract import Api
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.message import Message, Opaque, ToolCall

Piece = tuple[str | ToolCall | None, Json]
"""A text, a call or neither, and the rest of its block."""


class _Slot(Struct, omit_defaults=True):
    """Where a block's text or call goes. Reasoning has neither."""

    rest: Json = {}
    characters: int | None = None
    is_call: bool = False


def layout_of(api: Api, pieces: Sequence[Piece]) -> Opaque | None:
    """None where the text and then the calls are all that there is to it."""
    if not any(rest for _, rest in pieces):
        return None
    slots = [
        _Slot(rest, len(value) if isinstance(value, str) else None, isinstance(value, ToolCall))
        for value, rest in pieces
    ]
    return Opaque(api, json.dumps(msgspec.to_builtins(slots)))


def laid_out(api: Api, said: Message | Reply) -> Iterator[Piece]:
    """Its pieces in the order in which they came, unless it was edited or is another protocol's."""
    text, calls = said.content if isinstance(said, Message) else said.text, list(said.tool_calls)
    stored = json.loads(said.opaque.data) if said.opaque and said.opaque.api == api else []
    slots = msgspec.convert(stored, list[_Slot])
    room = sum(each.characters or 0 for each in slots), sum(each.is_call for each in slots)
    if room != (len(text), len(calls)):
        slots = [_Slot(characters=len(text))] if text else []
        slots += (_Slot(is_call=True) for _ in calls)
    for slot in slots:
        if slot.characters is not None:
            yield text[: slot.characters], slot.rest
            text = text[slot.characters :]
        else:
            yield calls.pop(0) if slot.is_call else None, slot.rest


def message_of(api: Api, pieces: Sequence[Piece]) -> Message:
    return Message(
        "assistant",
        "".join(value for value, _ in pieces if isinstance(value, str)),
        tool_calls=tuple(value for value, _ in pieces if isinstance(value, ToolCall)),
        opaque=layout_of(api, pieces),
    )

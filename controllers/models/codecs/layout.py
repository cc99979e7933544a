"""Giving a reply back block for block, as providers that sign their reasoning demand.

A reply's layout is its list of blocks, less the text and the calls that the message holds anyway.
"""

import json
from collections.abc import Iterator, Sequence

from tidegauge.controllers.models.codecs.contract import Api, Json
from tidegauge.tasks.message import Message, Opaque, ToolCall
from tidegauge.tasks.record import Reply

Piece = tuple[str | ToolCall | None, Json]
"""A text, a call or neither, and the rest of its block."""


def layout_of(api: Api, pieces: Sequence[Piece]) -> Opaque | None:
    """None where the text and then the calls are all that there is to it."""
    if not any(rest for _, rest in pieces):
        return None
    slots = [(len(value) if isinstance(value, str) else value and "call", rest) for value, rest in pieces]
    return Opaque(api, json.dumps(slots))


def laid_out(api: Api, said: Message | Reply) -> Iterator[Piece]:
    """Its pieces in the order in which they came. One that was edited, or is another protocol's, has none."""
    text, calls = said.content if isinstance(said, Message) else said.text, iter(said.tool_calls)
    slots = json.loads(said.opaque.data) if said.opaque and said.opaque.api == api else []
    sizes = [size for size, _ in slots]
    if (sum(n for n in sizes if isinstance(n, int)), sizes.count("call")) != (
        len(text),
        len(said.tool_calls),
    ):
        slots = [(len(text), {})] * bool(text) + [("call", {})] * len(said.tool_calls)
    for size, rest in slots:
        if isinstance(size, int):
            yield text[:size], rest
            text = text[size:]
        else:
            yield size and next(calls), rest


def message_of(api: Api, pieces: Sequence[Piece]) -> Message:
    return Message(
        "assistant",
        "".join(value for value, _ in pieces if isinstance(value, str)),
        tool_calls=tuple(value for value, _ in pieces if isinstance(value, ToolCall)),
        opaque=layout_of(api, pieces),
    )

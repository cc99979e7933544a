"""Serving Anthropic's Messages."""

import json
from collections.abc import Iterable, Iterator

from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.fields import blocks_of, present, within
from tidegauge.controllers.models.codecs.messages import THINKING
from tidegauge.controllers.models.codecs.serving.contract import Change, changed, other_keys, other_kinds
from tidegauge.controllers.models.codecs.serving.contract import with_note as with_note

HISTORY = "messages"

_TRANSLATED = (
    *("messages", "system", "temperature", "top_p", "max_tokens", "stop_sequences", "tool_choice"),
    "output_config",
)
_END = ("stop_reason", "stop_sequence", "stop_details", "container")


def is_reply(item: Json) -> bool:
    return bool(item["role"] == "assistant")


def with_results(item: Json, change: Change) -> Json:
    if isinstance(item["content"], str):
        return item
    blocks = [
        each | present(content=changed(each.get("content"), change))
        if each["type"] == "tool_result"
        else each
        for each in item["content"]
    ]
    return item | {"content": blocks}


def without_signed(item: Json) -> Json:
    if isinstance(item["content"], str):
        return item
    blocks = [each for each in item["content"] if each["type"] not in THINKING]
    return item | {"content": blocks or "(no reply)"}


def read_parameters(body: Json) -> Json:
    choice = within(body, "tool_choice")
    return present(
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        max_tokens=body.get("max_tokens"),
        stop=body.get("stop_sequences") or None,
        tool_choice={"none": "none", "any": "required"}.get(choice.get("type", "")),
        forced_tool=choice.get("name"),
        parallel_calls=False if choice.get("disable_parallel_tool_use") else None,
    )


def untranslated(body: Json) -> Iterable[str]:
    blocks = (block for message in body["messages"] for block in blocks_of(message["content"]))
    return (
        other_keys(body, _TRANSLATED)
        | {f"output_config.{key}" for key in within(body, "output_config") if key != "format"}
        | other_kinds((each for each in body.get("tools") or () if "input_schema" not in each), [], "tools")
        | other_kinds(blocks, ["text", "image", "tool_use", "tool_result", *THINKING], "content")
    )


def addressed(reply: Json, request: Json) -> Json:
    return reply


def events(reply: Json, request: Json) -> Iterator[Json | str]:
    usage = {"input_tokens": 0, "output_tokens": 0} | within(reply, "usage")
    end = {key: reply[key] for key in _END if key in reply}
    start = reply | dict.fromkeys(end) | {"content": [], "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(blocks_of(reply["content"])):
        empty, deltas = _streamed(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": end, "usage": usage}
    yield {"type": "message_stop"}


def failure_event(error: Json) -> Json:
    return {"type": "error", "error": error}


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a block starts without, and the deltas that bring them."""
    if "input" in block:
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    fields = [key for key in ("text", "thinking", "signature") if key in block]
    return dict.fromkeys(fields, ""), [{"type": f"{key}_delta", key: block[key]} for key in fields]

"""Serving OpenAI's Responses."""

from collections.abc import Iterable, Iterator, Sequence

from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.fields import blocks_of, present, within
from tidegauge.controllers.models.codecs.responses import is_the_models
from tidegauge.controllers.models.codecs.serving.contract import Change, changed, other_keys, other_kinds

HISTORY = "input"
REPEATED = ("instructions", "tools")
"""A reply repeats these of its request. They can be most of it, so they are not stored."""

_TRANSLATED = (
    *("input", "instructions", "temperature", "top_p", "max_output_tokens", "tool_choice"),
    *("parallel_tool_calls", "text", "store", "include", "stream_options", "previous_response_id"),
)
_EMPTY: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
_ITEMS = ("message", "function_call", "function_call_output", "reasoning")
_CONTENT = ("text", "input_text", "output_text", "input_image", "refusal")


def is_reply(item: Json) -> bool:
    return is_the_models(item)


def with_results(item: Json, change: Change) -> Json:
    if item.get("type") not in ("function_call_output", "custom_tool_call_output", "local_shell_call_output"):
        return item
    return item | {"output": changed(item["output"], change, "input_text")}


def with_note(items: Sequence[Json], note: str) -> list[Json]:
    return [*items, {"type": "message", "role": "user", "content": [{"type": "input_text", "text": note}]}]


def without_signed(item: Json) -> Json:
    return item


def read_parameters(body: Json) -> Json:
    choice = body.get("tool_choice")
    return present(
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        max_tokens=body.get("max_output_tokens"),
        tool_choice=choice if choice in ("none", "required") else None,
        forced_tool=within(body, "tool_choice").get("name"),
        parallel_calls=body.get("parallel_tool_calls"),
    )


def untranslated(body: Json) -> Iterable[str]:
    items = body["input"] if isinstance(body["input"], list) else []
    parts = (part for item in items if "role" in item for part in blocks_of(item["content"]))
    has_schema = within(within(body, "text"), "format").get("type") != "json_object"
    return (
        other_keys(body, _TRANSLATED)
        | {f"text.{key}" for key in within(body, "text") if not (key == "format" and has_schema)}
        | other_kinds(body.get("tools") or (), ["function", "namespace"], "tools")
        | other_kinds(items, _ITEMS, "items")
        | other_kinds(parts, _CONTENT, "content")
    )


def addressed(reply: Json, request: Json) -> Json:
    """A server that knows no namespaces names only the tool."""
    tools = request.get("tools") or []
    homes = {
        each["name"]: group["name"] for group in tools for each in group.get("tools", ()) if "name" in each
    }
    homes |= {each["name"]: None for each in tools if each["type"] == "function"}
    output = [
        item | present(namespace=item.get("namespace") or homes.get(item["name"]))
        if item["type"] == "function_call"
        else item
        for item in reply["output"]
    ]
    return reply | {"output": output, "tools": tools} | present(instructions=request.get("instructions"))


def events(reply: Json, request: Json) -> Iterator[Json | str]:
    started: Json = reply | {"status": "in_progress", "output": [], "usage": None}
    all_of_them: list[Json] = [
        {"type": f"response.{name}", "response": started} for name in ("created", "in_progress")
    ]
    for index, item in enumerate(reply["output"]):
        all_of_them += (event | {"output_index": index} for event in _item_events(item))
    all_of_them.append({"type": f"response.{reply.get('status') or 'completed'}", "response": reply})
    return (event | {"sequence_number": number} for number, event in enumerate(all_of_them))


def failure_event(error: Json) -> Json:
    return {"type": "error", "code": error["code"], "message": error["message"], "error": error}


def _item_events(item: Json) -> Iterator[Json]:
    def event(kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "item_id": item.get("id"), **fields}

    yield {"type": "response.output_item.added", "item": item | _EMPTY.get(item["type"], {})}
    if item["type"] == "function_call":
        yield event("function_call_arguments.delta", delta=item["arguments"])
        yield event("function_call_arguments.done", name=item["name"], arguments=item["arguments"])
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        is_text = part["type"] == "output_text"
        yield event("content_part.added", content_index=index, part=part | {"text": ""} if is_text else part)
        if is_text:
            yield event("output_text.delta", content_index=index, delta=part["text"], logprobs=[])
            yield event("output_text.done", content_index=index, text=part["text"], logprobs=[])
        yield event("content_part.done", content_index=index, part=part)
    yield {"type": "response.output_item.done", "item": item}

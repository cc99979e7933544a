"""Typed messages, from the shapes that conventions, providers and frameworks give them."""

import json
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.parsing.chat import FINISH_REASONS, finish_reason, text_of
from tidegauge.pipeline.importers.parsing.fields import Object, as_list, at, first_of, listed, string
from tidegauge.pipeline.importers.traces.spans import parsed
from tidegauge.tasks.record.message import Message, Role, ToolCall

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
_ENVELOPES = ("messages", "contents", "generations", "message", "output", "input", "prompt", "kwargs", "data")
_CALLS = ("tool_call", "tool_use", "function_call", "custom_tool_call", "function")
_RESULTS = (
    "tool_call_response",
    "tool_result",
    "tool_return",
    "function_call_output",
    "custom_tool_call_output",
)
_CALL_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_MESSAGE_KEYS = {"role", "content", "tool_calls", "choices", "usage", *FINISH_REASONS}
_MEDIA = ("text", "image", "image_url", "audio", "file")


def messages_in(value: Any, role: Role) -> list[Message]:
    """`role` is that of whatever names none. What was not captured is empty."""
    return [*_messages(parsed(value), role)]


def finish_reason_in(value: Any) -> str | None:
    """That of the innermost envelope which has one."""
    if isinstance(value := parsed(value), list):
        return next(filter(None, map(finish_reason_in, value)), None)
    if not isinstance(value, dict):
        return None
    return (
        finish_reason_in(_enclosed(value))
        or finish_reason(value)
        or finish_reason(value.get("generation_info"))
    )


def result_of(output: Any, holder: Any = None) -> Message:
    """A tool's output, without the envelope of LangChain or MCP, whose ids differ between equal results."""
    value = parsed(output)
    for key in ("kwargs", "data"):
        value = value[key] if at(value, key, "tool_call_id") else value
    failed = any(
        at(each, "status") == "error" or first_of(each, "isError", "is_error") is True
        for each in (value, holder)
    )
    call_id = string(first_of(value, "tool_call_id", "call_id"))
    if call_id or _is_content(at(value, "content")):
        value = parsed(first_of(value, "content", "result", "output", "value") or value)
    call_id = string(first_of(holder, *_CALL_IDS)) if holder else call_id
    text = text_of(value) if _is_content(value) else spelled(value)
    return Message("tool", text, call_id=call_id or "", is_error=failed)


def spelled(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _is_content(value: Any) -> bool:
    """Whether it is a list of texts and pictures, and not data that happens to have a `text`."""
    return bool(value) and isinstance(value, list) and all(at(part, "type") in _MEDIA for part in value)


def _messages(value: Any, role: Role) -> Iterator[Message]:
    if isinstance(value, list):
        for item in value:
            yield from _messages(item, role)
    elif isinstance(value, dict):
        if inner := _enclosed(value):
            system = first_of(value, "system", "instructions") or at(value, "config", "system_instruction")
            yield from _messages(system, "system")
            yield from _messages(parsed(inner), role)
        elif value:
            yield from _message(value, role)
    elif value is not None:
        yield Message(role, str(value))


def _enclosed(value: Object) -> Any:
    if isinstance(choices := first_of(value, "choices", "candidates"), list):
        return choices[:1]
    if at(value, "content", "parts"):
        return value["content"]
    if "role" in value or "parts" in value or _piece(value):
        return None
    return next((value[key] for key in _ENVELOPES if value.get(key)), None)


def _message(value: Object, role: Role) -> list[Message]:
    """The results that it holds, and then the message itself."""
    named = string(value.get("role")) or (value["type"] if value.get("type") in _LANGCHAIN_TYPES else role)
    role = "assistant" if value.get("kind") == "response" else _ROLES.get(named.lower(), role)
    content = first_of(value, "parts", "content", "contents")
    if _piece(value) or "part_kind" in value:
        parts: list[Any] = [value]
    elif content is None and not _MESSAGE_KEYS & set(value):
        parts = [value if {"type", "text"} & set(value) else text_of(value)]
    else:
        parts = _parts(content)
    pieces = [_piece(part) or _text(part) for part in parts]
    results = [each for each in pieces if isinstance(each, Message)]
    # LangChain repeats these among the parts.
    apart = listed(parsed(value.get("tool_calls")) or at(value, "additional_kwargs", "tool_calls"))
    calls = [_call(each.get("tool_call") or each) for each in apart]
    calls = calls or [each for each in pieces if isinstance(each, ToolCall)]
    if role == "tool" and not calls:
        # Langfuse lists the tools' definitions as their messages.
        return results or ([] if at(content, "function") else [result_of(content, value)])
    text = "\n".join(each for each in pieces if each and isinstance(each, str))
    # An item of the Responses API has no role.
    return [*results, Message("assistant" if calls else role, text, tool_calls=tuple(calls))]


def _parts(content: Any) -> list[Any]:
    """Events hold the parts as JSON text. Any other JSON in a text is what was said."""
    parts = parsed(content)
    if isinstance(parts, list) and any(_piece(part) or at(part, "text") for part in parts):
        return parts
    return as_list(content)


def _text(part: Any) -> str:
    part = at(part, "message_content") or part
    if not isinstance(part, dict):
        return "" if parsed(part) is None else str(part)
    kind = _kind(part)
    if part.get("thought") or kind in ("reasoning", "thinking", "redacted_thinking"):
        return ""
    if "text" in part or kind in ("text", "user_prompt"):
        return _text(first_of(part, "text", "content"))
    return text_of(part) if kind in _MEDIA else ""


def _piece(part: Any) -> ToolCall | Message | None:
    """A call or a result, if the part is one."""
    if not isinstance(part, dict):
        return None
    if isinstance(inner := first_of(part, "function_call", "functionCall", "toolUse"), dict):
        return _call(inner)
    kind, inner = _kind(part), first_of(part, "function_response", "functionResponse", "toolResult")
    if isinstance(inner, dict) or kind in _RESULTS:
        body = inner if isinstance(inner, dict) else part
        return result_of(first_of(body, "response", "result", "output", "content"), body)
    is_definition = at(part, "function", "parameters") is not None
    is_call = kind in _CALLS or ("toolName" in part and not kind)
    return call if is_call and not is_definition and (call := _call(part)).name else None


def _call(call: Object) -> ToolCall:
    body = call["function"] if isinstance(call.get("function"), dict) else call
    return ToolCall(
        string(first_of(body, "name", "toolName", "tool_name")) or "",
        spelled(parsed(first_of(body, "arguments", "args", "input"))),
        string(first_of(call, *_CALL_IDS)) or "",
    )


def _kind(part: Object) -> str:
    return (string(first_of(part, "type", "part_kind")) or "").replace("-", "_")

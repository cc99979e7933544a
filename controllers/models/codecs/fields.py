"""The fields that several protocols read and write alike."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.tasks.contract import Tool


def from_json(written: bytes | str) -> Any:
    """What a server wrote. Only the slower library takes the NaN and the half characters that they send."""
    try:
        return msgspec.json.decode(written)
    except (ValueError, msgspec.DecodeError):
        return json.loads(written.decode(errors="replace") if isinstance(written, bytes) else written)


def as_json(body: Json) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # It holds half a character.
        return json.dumps(body).encode()


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def count(*candidates: object) -> int | None:
    """The first that is a number of tokens."""
    for n in candidates:
        if n is not None and isinstance(n, (int, float)) and 0 <= n < 2**53:
            return int(n)
    return None


def within(body: Json, key: str) -> Json:
    return inner if isinstance(inner := body.get(key), dict) else {}


def blocks_of(content: str | Iterable[Json] | None) -> list[Json]:
    """Wherever a list of blocks may stand, a text may too."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else [*(content or ())]


def text_of(content: str | Iterable[Json] | None) -> str:
    if isinstance(content, str):
        return content
    kinds = "text", "input_text", "output_text", "refusal"
    return "".join(
        each.get("text") or each.get("refusal") or ""
        for each in blocks_of(content)
        if each.get("type") in kinds
    )


def tool_of(definition: Json, schema_key: str = "parameters") -> Tool:
    schema = definition.get(schema_key) or {"type": "object", "properties": {}}
    return Tool(definition["name"], definition.get("description") or "", schema)


def named_schema(schema: Json) -> Json:
    """OpenAI enforces a schema only if each object in it is closed, and refuses to try with any other."""
    return {"name": "action", "strict": _is_closed(schema), "schema": schema}


def _is_closed(node: Any) -> bool:
    if isinstance(node, dict):
        is_open = node.get("type") == "object" and node.get("additionalProperties") is not False
        return not is_open and all(map(_is_closed, node.values()))
    return not isinstance(node, list) or all(map(_is_closed, node))

"""The JSON schema of an action, for `action_format=json`.

Strict schemas need an object at the root and every key required. So one object has the arguments of all the
tools, and those that an action does not use are null.
"""

from collections.abc import Sequence
from typing import Any

from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.contract import Tool

Schema = dict[str, Any]


def closed(properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


ACTION_SCHEMA = closed({"action": {"type": "string", "description": "One action, written as the rules say."}})


def schema_of(tools: Sequence[Tool]) -> Schema:
    if not tools:
        return ACTION_SCHEMA
    forms: dict[str, dict[str, Schema]] = {}
    for tool in tools:
        for name, form in (tool.parameters.get("properties") or {}).items():
            strict = _strict(form, tool.parameters)
            forms.setdefault(name, {})[digest(strict)] = strict
    arguments = {name: _or_null([*forms[name].values()]) for name in sorted(forms)}
    if "type" in arguments:
        arguments = {"arguments": closed(arguments)}
    return closed({"type": {"type": "string", "enum": [tool.name for tool in tools]}, **arguments})


def _or_null(forms: Sequence[Schema]) -> Schema:
    options = [each for form in forms for each in form.get("anyOf", [form]) if each != {"type": "null"}]
    if all(each.get("type") == "string" for each in options):
        return {"type": ["string", "null"]}  # Stored journals are keyed by this form.
    return {"anyOf": [*options, {"type": "null"}]}


def _strict(node: Any, root: Schema, within: tuple[str, ...] = ()) -> Any:
    """With its references written out, since two tools may mean different things by one."""
    if not isinstance(node, dict):
        return [_strict(each, root, within) for each in node] if isinstance(node, list) else node
    if isinstance(reference := node.get("$ref"), str):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target[key]
        return {"type": "object"} if reference in within else _strict(target, root, (*within, reference))
    if node.get("properties"):
        return closed({name: _strict(each, root, within) for name, each in node["properties"].items()})
    return {
        key: _strict(value, root, within) for key, value in node.items() if key not in ("default", "title")
    }

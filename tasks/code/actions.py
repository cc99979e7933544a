"""The code arena's actions: their JSON, and finding one in a reply."""

import json
import re
from collections.abc import Sequence
from typing import Any, get_args

import msgspec
from msgspec import Struct, structs

from tidegauge.tasks.common.action_tags import ACTION_TAG, between
from tidegauge.tasks.contract import Tool, UnreadableAction
from tidegauge.tasks.record.tool_calls import name_and_arguments
from tidegauge.tasks.referee import declaration


class _Action(Struct, tag_field="type", omit_defaults=True):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class List(_Action, tag="list"):
    """List the files, or those in one folder."""

    path: str = ""


class Read(_Action, tag="read"):
    """Show a file. `lines`, such as "200-400", shows a part of a long one."""

    path: str
    lines: str = ""


class Search(_Action, tag="search"):
    """Show the lines that hold a text, in any letter case."""

    query: str
    path: str = ""


class Patch(_Action, tag="patch"):
    """Change a file: give its whole `content`, or `search` and `replace`, or a unified `diff`."""

    path: str = ""
    content: str | None = None
    search: str | None = None
    replace: str | None = None
    diff: str | None = None


class Run(_Action, tag="run"):
    """Run a shell command in the project's folder. There is no network."""

    command: str


class Test(_Action, tag="test"):
    """Run the project's tests."""

    __test__ = False


class Finish(_Action, tag="finish"):
    """Declare the task done."""


class GiveUp(_Action, tag="give_up"):
    """Stop because the task cannot be done, and say why."""

    reason: str = ""


Action = List | Read | Search | Patch | Run | Test | Finish | GiveUp

TOOLS = [
    Tool(
        kind.__struct_config__.tag,
        kind.__doc__,
        {
            "type": "object",
            "properties": {each.name: {"type": "string"} for each in structs.fields(kind)},
            "required": [each.name for each in structs.fields(kind) if each.required],
        },
    )
    for kind in get_args(Action)
]

# Other names that models have learnt for the same fields.
_SYNONYMS = {"old": "search", "old_str": "search", "new": "replace", "new_str": "replace", "pattern": "query"}
_OBJECT = re.compile(r"""\{\s*["']""")
_MOST_BROKEN_OBJECTS = 100
# Not strict: models often leave real line breaks inside a file's content.
_decode = json.JSONDecoder(strict=False).raw_decode


def spelled(action: Action) -> str:
    return json.dumps(msgspec.to_builtins(action), ensure_ascii=False)


def parse(text: str, tools: Sequence[Tool] = TOOLS) -> Action:
    """The last JSON object with a `type`, inside the last action tags if there are any."""
    found = _objects(text)
    if tagged := _last_tags(text, [span for span, value in found if isinstance(value, dict)]):
        found = [(span, value) for span, value in found if tagged.start <= span.start < tagged.stop]
        text = text[tagged.start : tagged.stop]
    for _, value in reversed(found):
        if isinstance(value, UnreadableAction):
            raise value
        if "type" in value:
            return _typed(value, tools)
    word = text.strip(" \n`*.")
    if word.lower() in ("test", "list"):
        return _typed({"type": word}, tools)
    if (declared := declaration(word)) and (tagged or word.lower() in ("finish", "give_up")):
        return Finish() if declared.claim == "finish" else GiveUp(declared.reason)
    example = '{"type": "test"}' if tools is TOOLS else '{"type": "run", "command": "ls"}'
    raise UnreadableAction(f'Write one JSON object with a "type", such as {example}.')


def _objects(text: str) -> list[tuple[range, dict[str, Any] | UnreadableAction]]:
    """The outermost JSON objects, and the places where one that was meant as an action is broken."""
    found: list[tuple[range, dict[str, Any] | UnreadableAction]] = []
    position = broken = 0
    while (start := _OBJECT.search(text, position)) and broken < _MOST_BROKEN_OBJECTS:
        try:
            value, position = _decode(text, start.start())
            # After a broken action, an object in mid-line is part of its content.
            after_broken = found and isinstance(found[-1][1], UnreadableAction)
            if not after_broken or text[: start.start()].rstrip(" ").endswith(("\n", ">", "`", "json")):
                found.append((range(start.start(), position), value))
        except (ValueError, RecursionError) as error:
            broken, position = broken + 1, max(start.end(), getattr(error, "pos", 0))
            if re.search(r"""["']type["']""", text[start.start() : position + 8]):
                cause = getattr(error, "msg", "it is nested too deeply").removesuffix(" at")
                near = text[max(start.start(), position - 30) : position + 10]
                problem = UnreadableAction(f"The JSON is not valid: {cause} near {near!r}.")
                found.append((range(start.start(), position), problem))
    return found


def _last_tags(text: str, objects: list[range]) -> range | None:
    """Tags inside a JSON object are a file's content, and do not count."""
    edges = [0, *(edge for span in objects for edge in (span.start, span.stop)), len(text)]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    contents = [*between(tag for start, stop in gaps for tag in ACTION_TAG.finditer(text, start, stop))]
    if not contents:
        return None
    last = contents[-1]
    return range(last.start, max(last.stop, last.start + 1))


def _typed(value: dict[str, Any], tools: Sequence[Tool]) -> Action:
    _, arguments = name_and_arguments(value)
    fields = {_SYNONYMS.get(key, key): each for key, each in arguments.items() if each is not None}
    fields["type"] = str(value["type"]).strip().lower().replace(" ", "_").replace("-", "_")
    if fields["type"] not in (names := [tool.name for tool in tools]):
        raise UnreadableAction(
            f"There is no action {fields['type'][:40]!a}. The types are: {', '.join(names)}."
        )
    try:
        action: Action = msgspec.convert(fields, Action)
        spelled(action).encode()
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise UnreadableAction(f"This {fields['type']} action is not valid: {error}.") from None
    return action

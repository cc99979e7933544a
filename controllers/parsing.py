"""Reading an action out of a reply. Every scan is linear, since a reply can be anything."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from tidegauge.controllers.contract import Decision
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.contract import UnreadableAction
from tidegauge.tasks.optional import HasTools, ReadsActions, legal_actions
from tidegauge.tasks.record import Reply, ToolCall
from tidegauge.tasks.referee import declaration

_THINK_TAG = re.compile(r"<(/?)think(?:ing)?>", re.I)
_ACTION_TAG = re.compile(r"<(/?)action>", re.I)
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*)```", re.S)
_FULL_STOP = re.compile(r"""(?<=[\w*`"')\]])[.。]\Z""")
_LABEL = re.compile(r"\**action\**:\**\s", re.I)
_OBJECT = re.compile(r'\{\s*"')
_MOST_OBJECTS = 100
_decode = json.JSONDecoder(strict=False).raw_decode
_WRAPPERS = ("**", "*", "`", '"', "'")


def read_reply(reply: Reply, environment: object) -> Decision:
    """The decision in a reply: a tool call, else the last action tag, else JSON, else a bare legal action."""
    said = without_thinking(reply.text).strip()
    raw = reply.text or "".join(call.arguments for call in reply.tool_calls)
    if reply.tool_calls and (called := _called(reply.tool_calls[-1], environment)):
        # Memory holds text alone, so that every server accepts the history and roles alternate.
        return _decision(f"<action>{called}</action>", environment, f"{said}\n", raw, reply.truncated)
    return _decision(said, environment, "", raw, reply.truncated)


def _decision(text: str, environment: object, preface: str, raw: str, truncated: bool) -> Decision:
    said = (preface + text).strip()
    if offers(environment, ReadsActions):
        if truncated and _tagged(text) is None:  # What it holds may be a plan for later.
            return Decision(None, said, raw, truncated, "It was cut off.")
        try:
            return Decision(environment.read_action(text), said, raw, truncated)
        except UnreadableAction as problem:
            return Decision(None, said, raw, truncated, str(problem))
    action = _tagged(text) or _in_json(text)
    if not action and not truncated:
        action = _bare(text, environment)
    return Decision(action or None, said, raw, truncated)


def without_thinking(text: str) -> str:
    """Drop think blocks, an unclosed one, and all before a closing tag that the chat template opened."""
    if not _THINK_TAG.search(text):
        return text
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _think_tags(text):
        closes = bool(tag[1])
        if not thinking:
            if closes:
                kept.clear()
            else:
                kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not closes
    return "".join(kept) + ("" if thinking else text[start:])


def _think_tags(text: str) -> Iterator[re.Match[str]]:
    """Those outside JSON objects. Inside one, a tag is a file's content."""
    position = 0
    for start in islice(_OBJECT.finditer(text), _MOST_OBJECTS):
        with suppress(ValueError, RecursionError):
            if start.start() >= position:
                _, end = _decode(text, start.start())
                yield from _THINK_TAG.finditer(text, position, start.start())
                position = end
    yield from _THINK_TAG.finditer(text, position)


def undecorated(text: str) -> str:
    """Drop a code fence, emphasis, quotes and a full stop from around an action."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    text = _FULL_STOP.sub("", text)
    for mark in _WRAPPERS:
        inside = text.removeprefix(mark).removesuffix(mark)
        if len(inside) == len(text) - 2 * len(mark) and mark not in inside:
            text = _FULL_STOP.sub("", inside.strip())
    return text


def _tagged(text: str) -> str | None:
    opened, last = None, None
    for tag in _ACTION_TAG.finditer(text):
        if not tag[1]:
            opened = tag.end()
        elif opened is not None:
            opened, last = None, slice(opened, tag.start())
    return undecorated(text[last]) if last else None


def _called(call: ToolCall, environment: object) -> str | None:
    if not offers(environment, HasTools):
        return _in_json(call.arguments)
    # Spliced as text, so that the environment can say what is wrong with broken arguments.
    arguments = call.arguments.strip().removeprefix("{").strip()
    rest = "}" if arguments in ("", "}", "null") else f", {arguments}"
    return f'{{"type": {json.dumps(call.name)}{rest}'


def _in_json(text: str) -> str | None:
    try:
        action = msgspec.json.decode(undecorated(text), type=dict).get("action")
    except (msgspec.DecodeError, RecursionError):
        return None
    return undecorated(action) if isinstance(action, str) else None


def _bare(text: str, environment: object) -> str | None:
    """A reply that is nothing but an action, or whose last line is `Action: ...`. Prose is never searched."""
    last_line = text.rpartition("\n")[2]
    labelled = _LABEL.match(last_line)
    action = undecorated(last_line[labelled.end() :] if labelled else text)
    if action.lower() in ("finish", "give_up") or (labelled and declaration(action)):
        return action
    return next((legal for legal in legal_actions(environment) if legal.lower() == action.lower()), None)

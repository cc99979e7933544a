"""Reading an action out of a reply. Every scan is linear, since a reply can be anything."""

import json
import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from tidegauge.controllers.contract import Decision
from tidegauge.controllers.thinking import json_objects, marks_its_thinking, without_thinking
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.contract import UnreadableAction
from tidegauge.tasks.optional import HasTools, ReadsActions, legal_actions
from tidegauge.tasks.record import Reply, ToolCall
from tidegauge.tasks.referee import declaration

Pick = Literal["last", "first"]
"""Which action counts, where a reply holds several."""

_ACTION_TAG = re.compile(r"<(/?)action>", re.I)
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*)```", re.S)
_FULL_STOP = re.compile(r"""(?<=[\w*`"')\]])[.。]\Z""")
_LABEL = re.compile(r"\**action\**:\**\s", re.I)
_LABELLED_LINE = re.compile(rf"^{_LABEL.pattern}(.+)", re.I | re.M)
_ANSWER_FIRST = re.compile(r"\W*(?:\w+\n)?(?:<action>|\{\s*\")", re.I)
_WRAPPERS = ("**", "*", "`", '"', "'")


def read_reply(reply: Reply, environment: object, pick: Pick = "last") -> Decision:
    """The decision in a reply: a tool call, else an action tag, else JSON, else a bare legal action."""
    said = without_thinking(reply.text).strip()
    raw = reply.text or "".join(call.arguments for call in reply.tool_calls)
    if reply.malformed:
        return Decision(None, said, raw, problem="Its tool call was malformed.")
    if reply.tool_calls and (called := _called(reply.tool_calls[0 if pick == "first" else -1], environment)):
        # Memory holds text alone, so that every server accepts the history and roles alternate.
        return _decision(f"<action>{called}</action>", environment, f"{said}\n", raw, reply.truncated)
    if may_be_unfinished_reasoning(reply):
        return Decision(None, said, raw, True, "It was cut off." if offers(environment, ReadsActions) else "")
    if pick == "first" and len(written := _written_actions(said)) > 1:
        said = said[: written[0][1]]  # What follows is invented, and memory must not keep it.
    return _decision(said, environment, "", raw, reply.truncated)


def may_be_unfinished_reasoning(reply: Reply) -> bool:
    """A chat template may open the thinking itself, so a reply that is cut off in it has no tag at all."""
    apart = reply.reasoning or marks_its_thinking(reply.text) or _ANSWER_FIRST.match(reply.text[:100])
    return reply.truncated and not apart


def holds_several_actions(reply: Reply) -> bool:
    """Whether its first action is not its last."""
    actions = reply.tool_calls or [action for action, _ in _written_actions(without_thinking(reply.text))]
    return bool(actions) and actions[0] != actions[-1]


def _written_actions(text: str) -> list[tuple[object, int]]:
    """Each action and where it ends, as tags, as JSON objects, or as lines that start with `Action:`."""
    return (
        [(undecorated(text[tag]).lower(), tag.stop + len("</action>")) for tag in _tags(text)]
        or [(value, end) for value, _, end in json_objects(text) if "type" in value or "action" in value]
        or [(undecorated(line[1]).lower(), line.end()) for line in _LABELLED_LINE.finditer(text)]
    )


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


def _tags(text: str) -> Iterator[slice]:
    """Where the content of each pair of action tags is."""
    opened = None
    for tag in _ACTION_TAG.finditer(text):
        if not tag[1]:
            opened = tag.end()
        elif opened is not None:
            yield slice(opened, tag.start())
            opened = None


def _tagged(text: str) -> str | None:
    tags = [*_tags(text)]
    return undecorated(text[tags[-1]]) if tags else None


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

"""Finding an action in a reply's text. Every scan is linear, since a reply can be anything."""

import re
from typing import Literal

import msgspec

from tidegauge.tasks.common.action_tags import ACTION_TAG, between
from tidegauge.tasks.optional import legal_actions
from tidegauge.tasks.record.conversation.thinking import json_objects, marks_its_thinking, without_thinking
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.referee import declaration

Pick = Literal["last", "first"]
"""Which action counts, where a reply's text holds several. `first` also drops any later tool calls."""

_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*)```", re.S)
_FULL_STOP = re.compile(r"""(?<=[\w*`"')\]])[.。]\Z""")
_LABEL = re.compile(r"\**action\**:\**\s", re.I)
_LABELLED_LINE = re.compile(rf"^{_LABEL.pattern}(.+)", re.I | re.M)
_ANSWER_FIRST = re.compile(r"\W*(?:\w+\n)?(?:<action>|\{\s*\")", re.I)
_WRAPPERS = ("**", "*", "`", '"', "'")


def may_be_unfinished_reasoning(reply: Reply) -> bool:
    """A chat template may open the thinking itself, so a reply that is cut off in it has no tag at all."""
    apart = reply.reasoning or marks_its_thinking(reply.text) or _ANSWER_FIRST.match(reply.text[:100])
    return reply.truncated and not apart


def holds_several_actions(reply: Reply) -> bool:
    """Whether its first action is not its last."""
    actions: list[object] = [(call.name, call.arguments) for call in reply.tool_calls]
    actions = actions or [action for action, _ in written_actions(without_thinking(reply.text))]
    return bool(actions) and actions[0] != actions[-1]


def written_actions(text: str) -> list[tuple[object, int]]:
    """Each action and where it ends, as tags, as JSON objects, or as lines that start with `Action:`."""
    return (
        [(undecorated(text[tag]).lower(), tag.stop + len("</action>")) for tag in _tags(text)]
        or [(value, end) for value, _, end in json_objects(text) if "type" in value or "action" in value]
        or [(undecorated(line[1]).lower(), line.end()) for line in _LABELLED_LINE.finditer(text)]
    )


def undecorated(text: str) -> str:
    """Drop a code fence, emphasis, quotes and a full stop from around an action."""
    text = text.strip()
    if text[-1:].isalnum():  # Each of them would be at its end.
        return text
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    text = _FULL_STOP.sub("", text)
    for mark in _WRAPPERS:
        inside = text.removeprefix(mark).removesuffix(mark)
        if len(inside) == len(text) - 2 * len(mark) and mark not in inside:
            text = _FULL_STOP.sub("", inside.strip())
    return text


def _tags(text: str) -> list[slice]:
    return [*between(ACTION_TAG.finditer(text))]


def tagged_action(text: str) -> str | None:
    tags = _tags(text)
    return undecorated(text[tags[-1]]) if tags else None


def json_action(text: str) -> str | None:
    try:
        action = msgspec.json.decode(undecorated(text), type=dict).get("action")
    except (msgspec.DecodeError, RecursionError):
        return None
    return undecorated(action) if isinstance(action, str) else None


def bare_action(text: str, environment: object) -> str | None:
    """A reply that is nothing but an action, or whose last line is `Action: ...`. Prose is never searched."""
    last_line = text.rpartition("\n")[2]
    labelled = _LABEL.match(last_line)
    action = undecorated(last_line[labelled.end() :] if labelled else text)
    if action.lower() in ("finish", "give_up") or (labelled and declaration(action)):
        return action
    return next((legal for legal in legal_actions(environment) if legal.lower() == action.lower()), None)

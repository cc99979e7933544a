"""Reading an action out of a reply. Every scan is linear, since a reply can be anything."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from tidegauge.controllers.contract import Decision, Origin
from tidegauge.controllers.thinking import json_objects, marks_its_thinking, without_thinking
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.calls import (
    arguments_of,
    as_action,
    json_object,
    looks_like_a_call,
    name_and_arguments,
    needs_keeping_apart,
)
from tidegauge.tasks.contract import Tool, UnreadableAction
from tidegauge.tasks.message import ToolCall
from tidegauge.tasks.optional import HasTools, ReadsActions, TakesMessages, converses, legal_actions
from tidegauge.tasks.record import Reply
from tidegauge.tasks.referee import declaration

Pick = Literal["last", "first"]
"""Which action counts, where a reply's text holds several. `first` also drops any later tool calls."""

_ACTION_TAG = re.compile(r"<(/?)action>", re.I)
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*)```", re.S)
_FULL_STOP = re.compile(r"""(?<=[\w*`"')\]])[.。]\Z""")
_LABEL = re.compile(r"\**action\**:\**\s", re.I)
_LABELLED_LINE = re.compile(rf"^{_LABEL.pattern}(.+)", re.I | re.M)
_ANSWER_FIRST = re.compile(r"\W*(?:\w+\n)?(?:<action>|\{\s*\")", re.I)
_MALFORMED = "Its tool call was malformed."
_WRAPPERS = ("**", "*", "`", '"', "'")


def read_decisions(reply: Reply, environment: object, pick: Pick = "last") -> list[Decision]:
    """One for each tool call, in order. A reply with none holds one decision, in its text."""
    if pick == "first" and len(reply.tool_calls) > 1:
        reply = replace(reply, tool_calls=reply.tool_calls[:1], opaque=None, truncated=False)
    if reply.malformed:
        reply = replace(reply, tool_calls=(), opaque=None)
    decisions = [_read_place(reply, place, environment) for place in range(len(reply.tool_calls))]
    if not decisions or (len(decisions) == 1 and not (decisions[0].action or offers(environment, HasTools))):
        decisions = [_read_text(reply, environment, pick)]
    if pick == "first" and not reply.tool_calls and decisions[0].said != without_thinking(reply.text).strip():
        reply = Reply(decisions[0].said)
    return [replace(each, origin=Origin(reply, place)) for place, each in enumerate(decisions)]


def read_call(call: ToolCall, environment: object) -> Decision:
    called = _called(call, environment)
    # A history of text shows the call as this tag, so that every server accepts it and roles alternate.
    said, raw = f"<action>{called}</action>" if called else "", call.arguments or call.name
    if called and offers(environment, ReadsActions):
        return _decision(said, environment, raw, truncated=False)
    if arguments_of(call) is None:
        return Decision(None, said, raw, problem=f"The arguments of {call.name[:80]} are not a JSON object.")
    return Decision(called or None, said, raw, problem="" if called else "Call act, with one `action`.")


def _read_place(reply: Reply, place: int, environment: object) -> Decision:
    call = reply.tool_calls[place]
    decision = read_call(call, environment)
    cut = reply.truncated and place == len(reply.tool_calls) - 1
    if cut and json_object(call.arguments) is None:
        decision = replace(decision, action=None, problem=decision.problem or "It was cut off.")
    if place:
        return replace(decision, truncated=cut)
    said = f"{without_thinking(reply.text).strip()}\n{decision.said}".strip()
    return replace(decision, said=said, raw=reply.text or decision.raw, truncated=cut)


def _read_text(reply: Reply, environment: object, pick: Pick) -> Decision:
    """An action tag, else JSON, else a bare legal action, else a message to the user."""
    said = without_thinking(reply.text).strip()
    raw = reply.text or "".join(call.arguments for call in reply.tool_calls)
    if reply.malformed:
        return Decision(None, said, raw, problem=_MALFORMED)
    if may_be_unfinished_reasoning(reply):
        return Decision(None, said, raw, True, "It was cut off." if offers(environment, ReadsActions) else "")
    if pick == "first" and len(written := _written_actions(said)) > 1:
        said = said[: written[0][1]]  # What follows is invented, and memory must not keep it.
    return _decision(said, environment, raw, reply.truncated)


def may_be_unfinished_reasoning(reply: Reply) -> bool:
    """A chat template may open the thinking itself, so a reply that is cut off in it has no tag at all."""
    apart = reply.reasoning or marks_its_thinking(reply.text) or _ANSWER_FIRST.match(reply.text[:100])
    return reply.truncated and not apart


def holds_several_actions(reply: Reply) -> bool:
    """Whether its first action is not its last."""
    actions: list[object] = [(call.name, call.arguments) for call in reply.tool_calls]
    actions = actions or [action for action, _ in _written_actions(without_thinking(reply.text))]
    return bool(actions) and actions[0] != actions[-1]


def _written_actions(text: str) -> list[tuple[object, int]]:
    """Each action and where it ends, as tags, as JSON objects, or as lines that start with `Action:`."""
    return (
        [(undecorated(text[tag]).lower(), tag.stop + len("</action>")) for tag in _tags(text)]
        or [(value, end) for value, _, end in json_objects(text) if "type" in value or "action" in value]
        or [(undecorated(line[1]).lower(), line.end()) for line in _LABELLED_LINE.finditer(text)]
    )


def _decision(text: str, environment: object, raw: str, truncated: bool) -> Decision:
    if offers(environment, ReadsActions):
        if truncated and _tagged(text) is None:  # What it holds may be a plan for later.
            return Decision(None, text, raw, truncated, "It was cut off.")
        try:
            return Decision(environment.read_action(text), text, raw, truncated)
        except UnreadableAction as problem:
            return Decision(None, text, raw, truncated, str(problem))
    if converses(environment) and _tagged(text) is None:
        return _said_or_called(text, environment, raw, truncated)
    action = _tagged(text) or _written_call(text, environment, at_the_end=truncated) or _in_json(text)
    if not action and not truncated:
        action = _bare(text, environment)
    return Decision(action or None, text, raw, truncated)


def _said_or_called(text: str, environment: TakesMessages, raw: str, truncated: bool) -> Decision:
    """Words for a user may quote JSON or speak of giving up, so an action counts only at their end."""
    if action := _written_call(text, environment, at_the_end=True):
        return Decision(action, text, raw, truncated)
    prose = text
    for _, start, end in reversed([*json_objects(text)]):
        prose = prose[:start] + prose[end:]
    if truncated or looks_like_a_call(prose):
        return Decision(None, text, raw, truncated, "It was cut off." if truncated else _MALFORMED)
    word = undecorated(text)
    return Decision(
        word if word.lower() in ("finish", "give_up") else environment.message_action(text), text, raw
    )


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
        if call.name in ("finish", "give_up"):
            return f"{call.name} {(arguments_of(call) or {}).get('reason') or ''}".strip()
        return _in_json(call.arguments)
    arguments = arguments_of(call) or {}
    # Where the rules spell actions out, a model often repeats the tool's name among its arguments.
    echo = arguments.get("type") == call.name and "type" not in _parameters(environment, call.name)[0]
    if needs_keeping_apart(arguments) and not echo:
        return as_action(call.name, arguments)
    # Spliced as text, so that the environment can say what is wrong with broken arguments.
    spliced = call.arguments.strip().removeprefix("{").strip()
    rest = "}" if spliced in ("", "}", "null") else f", {spliced}"
    return f'{{"type": {json.dumps(call.name)}{rest}'


def _written_call(text: str, environment: object, at_the_end: bool) -> str | None:
    """The last JSON object with a `type`, less the nulls that a strict schema makes a model write."""
    if not offers(environment, HasTools):
        return None
    found = [(text[start:end], end) for value, start, end in json_objects(text) if "type" in value]
    if not found or not (call := json_object(found[-1][0])):
        return None
    if at_the_end and text[found[-1][1] :].strip("`*. \n"):
        return None
    name, arguments = name_and_arguments(call)
    known, required = _parameters(environment, name)
    if (
        [*arguments] == ["arguments"]
        and "arguments" not in known
        and isinstance(arguments["arguments"], dict)
    ):
        arguments = arguments["arguments"]
    return as_action(
        name, {key: each for key, each in arguments.items() if each is not None or key in required}
    )


def _parameters(environment: HasTools, name: object) -> tuple[Collection[str], Collection[str]]:
    """Those of the tool of this name, and those among them that it requires."""
    tools = (each for each in environment.tools if isinstance(each, Tool) and each.name == name)
    schema = next((each.parameters for each in tools), {})
    return schema.get("properties") or (), schema.get("required") or ()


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

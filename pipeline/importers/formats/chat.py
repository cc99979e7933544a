"""Conversations: each tool call is paired with its result, and each plain reply with its answer."""

import json
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import takewhile
from typing import Any

from tidegauge.pipeline.importers.contract import Move, Unreadable
from tidegauge.pipeline.importers.formats.actions import call, written
from tidegauge.pipeline.importers.formats.fields import Object, at, elapsed, moment, objects, string

_NOT_SPOKEN = ("tool_use", "tool_result", "thinking", "redacted_thinking", "reasoning")


def text_of(content: Any) -> str:
    """A picture or a sound becomes a short mark, which is the same only for the same one."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(text_of(part) for part in content if at(part, "type") not in _NOT_SPOKEN)
    if isinstance(text := at(content, "text"), str):
        return text
    spelled = json.dumps(content, sort_keys=True)
    kind = at(content, "type")
    if kind in ("image", "image_url", "audio", "input_audio", "video", "document", "file"):
        return f"[{kind} {blake2b(spelled.encode(), digest_size=6).hexdigest()}]"
    return spelled


def opening_of(messages: list[Object]) -> str:
    """What the user said before the agent's first reply."""
    before = takewhile(lambda message: message.get("role") != "assistant", messages)
    return "\n\n".join(text_of(message.get("content")) for message in before if message.get("role") == "user")


def replies_of(messages: list[Object]) -> list[Object]:
    return [message for message in messages if message.get("role") == "assistant"]


def spoken(text: str) -> Move:
    """For an agent that talks to a person: its words are never read as a command."""
    return Move(action=text.strip(), kind="reply")


def moves_of(messages: list[Object], reply: Callable[[str], Move] = written) -> list[Move]:
    moves: list[Move] = []
    # Only the latest calls wait, since some servers use one id again and again.
    waiting: list[tuple[Any, Move]] = []
    for position, message in enumerate(messages, 1):
        if not string(message.get("role")):
            raise Unreadable(f"message {position} has no `role`")
        time = moment(message.get("timestamp"))
        if message["role"] == "assistant":
            made = list(_calls(message)) or [(None, reply(text_of(message.get("content"))))]
            in_a_row = position > 1 and messages[position - 2]["role"] == "assistant"
            if not in_a_row:
                waiting.clear()
            waiting += made
            for _, move in made:
                move.started_at = time
                moves.append(move)
            continue
        for call_id, result in _results(message):
            if answered := _take(waiting, call_id):
                answered.observation = result
                answered.seconds = elapsed(answered.started_at, time)
    return moves


def _take(waiting: list[tuple[Any, Move]], call_id: Any) -> Move | None:
    """A result with no id answers the first call that waits, or the last of the replies that do."""
    if call_id is None and waiting and all(move.kind == "reply" for _, move in waiting):
        return waiting.pop()[1]
    for position, (awaited, move) in enumerate(waiting):
        if awaited == call_id or call_id is None or (awaited is None and move.kind != "reply"):
            return waiting.pop(position)[1]
    return None


def _calls(message: Object) -> Iterator[tuple[Any, Move]]:
    said = text_of(message.get("content")).strip()
    calls = objects(message.get("tool_calls") or [], "tool_calls") or _blocks(message, "tool_use")
    if not calls and isinstance(message.get("function_call"), dict):
        calls = [message["function_call"]]
    for made in calls:
        function = made.get("function")
        body = function if isinstance(function, dict) else made
        name = string(function) or string(body.get("name"))
        if name is None:
            raise Unreadable("a tool call has no name")
        yield made.get("id"), call(name, body.get("arguments", body.get("input")), said)
        said = ""


def _results(message: Object) -> Iterator[tuple[Any, str]]:
    if blocks := _blocks(message, "tool_result"):
        yield from ((block.get("tool_use_id"), text_of(block.get("content"))) for block in blocks)
    elif message["role"] not in ("system", "developer"):
        text = text_of(message.get("content")) or text_of(at(message, "error", "message"))
        call_id = message.get("tool_call_id")
        yield call_id if isinstance(call_id, str | int) else None, text


def _blocks(message: Object, kind: str) -> list[Object]:
    content = message.get("content")
    return [part for part in content if at(part, "type") == kind] if isinstance(content, list) else []

"""mini-swe-agent's messages as turns, in the shapes of Chat Completions and of the Responses API."""

import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Mark, Unreadable
from tidegauge.pipeline.importers.parsing.chat import text_of
from tidegauge.pipeline.importers.parsing.fields import (
    Object,
    at,
    elapsed,
    has,
    listed,
    moment,
    number,
    objects,
    string,
)
from tidegauge.pipeline.importers.parsing.usage import charge, of_call
from tidegauge.tasks.conversation.actions import call, command, rejected, spoken
from tidegauge.tasks.conversation.move import Move
from tidegauge.tasks.message import is_cut_off

# Apart, since `re` finds a pattern that opens with a literal many times faster.
_OPENINGS = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n"), re.compile("<bash_code>")
_RETURN_CODE = re.compile(r'\s*(?:<returncode>|\{\s*"returncode": )(-?\d{1,9})')


def is_reply(message: Object) -> bool:
    return _is_kept_reply(message) or at(message, "extra", "interrupt_type") == "FormatError"


class Turns:
    """`replies` holds the moves of each reply, one at least. `config` is the agent's."""

    def __init__(self, messages: list[Object], config: Any, submitted: bool) -> None:
        self.replies: list[list[Move]] = []
        self.marks: set[Mark] = {"refused", "unreadable", "truncated"}
        self._waiting: list[tuple[Any, Move]] = []
        self._complaint = (
            _start_of(at(config, "format_error_template")) or "Please always provide EXACTLY ONE"
        )
        self._timeout = _start_of(at(config, "timeout_template")) or "The last command <command>"
        self._has_codes = False
        for position, message in enumerate(messages, 1):
            if is_reply(message):
                answer = text_of(messages[position].get("content")) if position < len(messages) else ""
                self._add_reply(message, answer, submits=submitted and position + 1 >= len(messages))
            elif not string(message.get("role")) and message.get("type") != "function_call_output":
                raise Unreadable(f"message {position} has no `role`")
            elif self._waiting and message.get("role") != "exit" and not at(message, "extra", "exit_status"):
                self._add_result(message)
        # The user's own template may leave the return code out. The last answer may be the submission.
        if not self._has_codes and any(
            reply[0].valid and reply[0].observation for reply in self.replies[:-1]
        ):
            self.marks.remove("refused")

    def _add_reply(self, message: Object, answer: str, submits: bool) -> None:
        extra = message.get("extra")
        response = message if _is_response(message) else at(extra, "response")
        if not _is_kept_reply(message):
            # 2.x keeps only its complaint, and since some versions the response beside it.
            reply = string(at(extra, "model_response")) or _spelled(response)
            moves, self._waiting = [rejected(reply, text_of(message.get("content")))], []
        else:
            text = _text(message) if response is message else text_of(message.get("content"))
            listing = has(extra, "actions")
            self._waiting = _actions(extra, text) if listing else [(None, self._block(text, answer, submits))]
            moves = [move for _, move in self._waiting]
        usage = at(response, "usage")
        charge(moves, of_call(usage, at(extra, "cost") or at(usage, "cost")))
        if not isinstance(response, dict):
            self.marks.discard("truncated")
        moves[0].truncated = _is_cut_off(response)
        for move in moves:
            move.started_at = moment(at(extra, "timestamp"))
        self.replies.append(moves)

    def _block(self, text: str, answer: str, submits: bool) -> Move:
        """1.x finds commands with a pattern that can be set. Only its answer shows whether one ran."""
        blocks = list(_blocks(text))
        if answer.startswith(self._complaint):
            return rejected(text)
        if len(blocks) == 1:
            return command(*blocks[0])
        ran = submits or _RETURN_CODE.match(answer) or answer.startswith(self._timeout)
        return Move(action=text.strip()) if ran else rejected(text)

    def _add_result(self, message: Object) -> None:
        ids = [call_id for call_id, _ in self._waiting]
        call_id = message.get("tool_call_id", message.get("call_id"))
        _, move = self._waiting.pop(ids.index(call_id) if call_id in ids else 0)
        move.observation = text_of(message.get("content", message.get("output")))
        move.seconds = elapsed(move.started_at, moment(at(message, "extra", "timestamp")))
        code = number(at(message, "extra", "returncode"))
        if code is None and (shown := _RETURN_CODE.match(move.observation)):
            code = int(shown[1])
        self._has_codes |= code is not None
        if code or (code is None and move.observation.startswith((self._timeout, "Command not executed"))):
            move.valid = False


def _is_response(message: Object) -> bool:
    return message.get("object") == "response"


def _is_kept_reply(message: Object) -> bool:
    return message.get("role") == "assistant" or _is_response(message)


def _start_of(template: Any) -> str:
    """The words before a template's first placeholder."""
    return (string(template) or "").partition("{")[0].strip()


def _actions(extra: Any, text: str) -> list[tuple[Any, Move]]:
    made: list[tuple[Any, Move]] = []
    for action in objects(extra["actions"], "extra.actions"):
        if "command" not in action:
            raise Unreadable("an entry of `extra.actions` has no `command`")
        said = "" if made else next((text[: each.start()] for each in _openings(text)), text)
        made.append((action.get("tool_call_id"), command(text_of(action["command"]), said)))
    return made or [(None, spoken(text))]


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each command, with the words before it."""
    position = 0
    for opening in _openings(text):
        if opening.start() < position:
            continue
        closing = "\n```" if opening[0].startswith("`") else "</bash_code>"
        if (end := text.find(closing, opening.end())) < 0:
            return
        yield text[opening.end() : end], text[position : opening.start()]
        position = end + len(closing)


def _openings(text: str) -> list[re.Match[str]]:
    return sorted([found for each in _OPENINGS for found in each.finditer(text)], key=re.Match.start)


def _text(response: Any) -> str:
    items = (item for item in listed(at(response, "output")) if item.get("type") == "message")
    return "\n".join(text_of(item.get("content")) for item in items)


def _spelled(response: Any) -> str:
    """All that the model wrote in a reply that was rejected."""
    message = at(_choice(response), "message")
    functions = [made.get("function") for made in listed(at(message, "tool_calls"))]
    functions += [item for item in listed(at(response, "output")) if item.get("type") == "function_call"]
    calls = (call(str(at(function, "name")), at(function, "arguments")).action for function in functions)
    return "\n".join([text_of(at(message, "content")) or _text(response), *calls])


def _is_cut_off(response: Any) -> bool:
    reason = at(_choice(response), "finish_reason") or at(response, "incomplete_details", "reason")
    return is_cut_off(reason)


def _choice(response: Any) -> Object | None:
    return next(iter(listed(at(response, "choices"))), None)

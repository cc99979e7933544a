"""mini-swe-agent's messages as turns, in the shapes of Chat Completions and of the Responses API."""

import re
from typing import Any

from tidegauge.controllers.models.codecs.fields import within
from tidegauge.pipeline.importers.contract import Mark, Unreadable
from tidegauge.pipeline.importers.parsing.chat import Chat, finish_reason, note_call, text_of
from tidegauge.pipeline.importers.parsing.fields import (
    Object,
    at,
    elapsed,
    first_of,
    listed,
    number,
    objects,
    string,
)
from tidegauge.pipeline.importers.parsing.usage import of_call
from tidegauge.tasks.record.conversation.actions import call, command, rejected, spoken
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.reading import Made, give_results
from tidegauge.tasks.record.effects.outcomes import exit_code
from tidegauge.tasks.record.message import Message

# Apart, since `re` finds a pattern that opens with a literal many times faster.
_FENCE, _TAG = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n"), re.compile("<bash_code>")


def is_reply(message: Object) -> bool:
    return _is_kept_reply(message) or within(message, "extra").get("interrupt_type") == "FormatError"


class Turns:
    """`replies` holds the moves of each reply, one at least. `config` is the agent's."""

    def __init__(self, messages: list[Object], config: Any, submitted: bool) -> None:
        self.replies: list[list[Move]] = []
        self.marks: set[Mark] = {"refused", "unreadable", "truncated"}
        self._complaint = (
            _start_of(at(config, "format_error_template")) or "Please always provide EXACTLY ONE"
        )
        self._timeout = _start_of(at(config, "timeout_template")) or "The last command <command>"
        self._has_codes = False
        replies: list[tuple[int, list[Object]]] = []
        """The place of each, and the messages that answer it."""
        for place, message in enumerate(messages):
            if is_reply(message):
                replies.append((place, []))
            elif not (string(message.get("role")) or "call_id" in message):
                raise Unreadable(f"message {place + 1} has no `role`")
            elif replies and not _is_exit(message):
                replies[-1][1].append(message)
        for start, answers in replies:
            self._add(messages[start], answers, submits=submitted and start + 2 >= len(messages))
        # The user's own template may leave the return code out. The last answer may be the submission.
        if not self._has_codes and any(
            reply[0].valid and reply[0].observation for reply in self.replies[:-1]
        ):
            self.marks.remove("refused")

    def _add(self, message: Object, answers: list[Object], submits: bool) -> None:
        extra, results = within(message, "extra"), [*map(_result, answers)]
        response = message if _is_response(message) else extra.get("response")
        if not _is_kept_reply(message):
            # 2.x keeps only its complaint, and since some versions the response beside it.
            reply = string(extra.get("model_response")) or _spelled(response)
            made: list[Made] = [(None, rejected(reply, text_of(message.get("content"))))]
            results = []
        elif "actions" in extra:
            made = _actions(extra, _text(message))
        else:
            made = [(None, self._block(_text(message), results[0].content if results else "", submits))]
        moves, usage = [move for _, move in made], at(response, "usage")
        paid = of_call(usage, extra.get("cost") or at(usage, "cost"))
        note_call(moves, paid, extra.get("timestamp"), finish_reason(response))
        for move, place in zip(moves, give_results(made, results), strict=True):
            if place is not None:
                self._note_status(move, within(answers[place], "extra"))
        if not isinstance(response, dict):
            self.marks.discard("truncated")
        self.replies.append(moves)

    def _block(self, text: str, answer: str, submits: bool) -> Move:
        """1.x finds commands with a pattern that can be set. Only its answer shows whether one ran."""
        if answer.startswith(self._complaint):
            return rejected(text)
        if len(blocks := _blocks(text)) == 1:
            return command(*blocks[0])
        ran = submits or exit_code(answer) is not None or answer.startswith(self._timeout)
        return Move(action=text.strip()) if ran else rejected(text)

    def _note_status(self, move: Move, extra: Object) -> None:
        move.seconds = elapsed(move.started_at, extra["timestamp"]) if "timestamp" in extra else None
        if (code := number(extra.get("returncode"))) is not None:
            move.valid = code == 0
        elif move.observation.startswith((self._timeout, "Command not executed")):
            move.valid = False
        self._has_codes = self._has_codes or code is not None or exit_code(move.observation) is not None


def _result(message: Object) -> Message:
    call_id = string(first_of(message, "tool_call_id", "call_id")) or ""
    return Message("tool", text_of(first_of(message, "content", "output")), call_id=call_id)


def _is_exit(message: Object) -> bool:
    return message.get("role") == "exit" or bool(within(message, "extra").get("exit_status"))


def _is_response(message: Object) -> bool:
    return message.get("object") == "response"


def _is_kept_reply(message: Object) -> bool:
    return message.get("role") == "assistant" or _is_response(message)


def _start_of(template: Any) -> str:
    """The words before a template's first placeholder."""
    return (string(template) or "").partition("{")[0].strip()


def _actions(extra: Object, text: str) -> list[Made]:
    made: list[Made] = []
    for action in objects(extra["actions"], "extra.actions"):
        if "command" not in action:
            raise Unreadable("an entry of `extra.actions` has no `command`")
        said = "" if made else next((text[: each.start()] for each in _openings(text)), text)
        made.append((string(action.get("tool_call_id")) or "", command(text_of(action["command"]), said)))
    return made or [(None, spoken(text))]


def _blocks(text: str) -> list[tuple[str, str]]:
    """Each command, with the words before it."""
    blocks, position = [], 0
    for opening in _openings(text):
        if opening.start() < position:
            continue
        closing = "\n```" if opening[0].startswith("`") else "</bash_code>"
        if (end := text.find(closing, opening.end())) < 0:
            break
        blocks.append((text[opening.end() : end], text[position : opening.start()]))
        position = end + len(closing)
    return blocks


def _openings(text: str) -> list[re.Match[str]]:
    fenced = [*_FENCE.finditer(text)]
    return sorted([*fenced, *_TAG.finditer(text)], key=re.Match.start) if "<bash_code>" in text else fenced


def _said_in(response: Any) -> list[Message]:
    choices = listed(at(response, "choices"))[:1]
    entries = [{"role": "assistant"} | each for each in listed([choice.get("message") for choice in choices])]
    return Chat(entries or listed(at(response, "output"))).messages


def _text(reply: Object) -> str:
    if _is_response(reply):
        return "\n".join(each.content for each in _said_in(reply))
    return text_of(reply.get("content"))


def _spelled(response: Any) -> str:
    """All that the model wrote in a reply that was rejected."""
    said = _said_in(response)
    calls = [call(each.name, each.arguments).action for message in said for each in message.tool_calls]
    return "\n".join([*(message.content for message in said), *calls])

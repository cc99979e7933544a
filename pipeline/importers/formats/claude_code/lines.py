"""What single lines of Claude Code's say: the person's words, a tool's result, the reason for a stop."""

import re
from typing import Any

from tidegauge.pipeline.importers.parsing.chat import text_of
from tidegauge.pipeline.importers.parsing.fields import Object, at, elapsed, listed, string
from tidegauge.pipeline.importers.parsing.history import PersonsRequest
from tidegauge.tasks.record.conversation import reading
from tidegauge.tasks.record.conversation.cleaning import without_reminders
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.outcome_words import Stop

CLEAR = "<command-name>/clear</command-name>"
INTERRUPT = "[Request interrupted by user"

_NOT_TYPED = re.compile(
    r"<(command-name|local-command-|bash-|task-notification|teammate-message|user-prompt-submit-hook|ide_)"
    r"|<system-reminder>|\[Request interrupted by user|\w+ hook feedback:|Caveat: The messages below"
    r"|This session is being continued from"
)
_FLAGS = ("isMeta", "isCompactSummary", "isSynthetic", "isVisibleInTranscriptOnly")
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_LIMITS: dict[str, Stop] = {"error_max_turns": "max_turns", "error_max_budget_usd": "max_cost"}


def blocks_of(content: Any) -> list[Object]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else listed(content)


def typed(line: Object) -> str:
    """The person's request, if the line holds one. Most lines in the user's role do not."""
    content = at(line, "message", "content")
    if line.get("type") == "attachment":  # typed while the agent worked
        line = line["attachment"] if at(line, "attachment", "commandMode") == "prompt" else {}
        content = line.get("prompt")
    blocks = blocks_of(content)
    if any(map(line.get, _FLAGS)) or at(line, "origin", "kind") not in (None, "human"):
        return ""
    if any(block.get("type") == "tool_result" for block in blocks):
        return ""
    texts = (without_reminders(text_of(block)) for block in blocks)
    text = "\n".join(text for text in texts if text and not _NOT_TYPED.match(text))
    # A slash command that goes to the model opens with its message; a local one opens with its name.
    return " ".join(_COMMAND.findall(text)).strip() if text.startswith("<command-message>") else text


def answer(move: Move, result: Object, line: Object) -> None:
    reading.answer(move, without_reminders(text_of(result.get("content"))), result.get("is_error"))
    move.seconds = elapsed(move.started_at, line.get("timestamp"))
    for block in blocks_of(result.get("content")):
        if block.get("type") == "image" and (data := string(at(block, "source", "data"))):
            move.screenshot = f"data:{at(block, 'source', 'media_type')};base64,{data}"


def end_on_api_failure(request: PersonsRequest, line: Object) -> None:
    """For a message that stands in for a reply."""
    text, status = text_of(at(line, "message", "content")), string(line.get("error")) or "api_error"
    if status == "max_output_tokens" or "output token maximum" in text:
        request.end("max_tokens", status)
    else:
        request.break_off(status, text, str(line.get("errorDetails")))


def end_as_printed(request: PersonsRequest, result: Object) -> None:
    status = string(result.get("subtype"))
    if status in _LIMITS:
        request.end(_LIMITS[status], status)
    elif status == "success" and not result.get("is_error"):
        request.end("finished", status)
    else:
        request.end("error", status, text_of(result.get("result") or result.get("errors")) or status)

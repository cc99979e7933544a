"""What single items of Codex's say: the person's words, a tool call, its result, a count of tokens."""

import json
import re
from typing import Any

from tidegauge.pipeline.importers.contract import Stop
from tidegauge.pipeline.importers.parsing.chat import text_of
from tidegauge.pipeline.importers.parsing.fields import Object, as_list, at, count, has, string
from tidegauge.tasks.conversation.actions import call
from tidegauge.tasks.conversation.move import Move
from tidegauge.tasks.effects.outcomes import reports_failure
from tidegauge.tasks.record import Usage

_INJECTED = re.compile(
    r"<([\w ]{1,60})[^>]{0,500}>.*</\1>\Z|# AGENTS\.md instructions|</?image\b"
    r"|Warning: (apply_patch was|The maximum number|Your account)|Another language model started",
    re.DOTALL,
)
_HEADER = re.compile(
    r"((?:(?:Chunk ID|Wall time|Exit code|Process|Original|Total|Script)\b.*\n){1,6})Output:\n?"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d+)|Script (failed)")
_INCIDENTAL = ("Chunk ID", "Wall time", "Original token count")
_REFUSAL = re.compile(
    r"(exec command |patch |command )?rejected\b|failed (in sandbox|to parse)|execution error|aborted\b"
    r"|\w+ failed( for |:)|unsupported (custom tool )?call|command timed out|tool call error|err: "
    r"|unable to (locate|process) image|approval policy is|Wall time: .*\naborted"
)
_OVERFLOW = re.compile(r"context.(window|length)", re.IGNORECASE)
_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


def typed(message: Object) -> str:
    """The person's words in a message of the user's role, in which Codex also sends its own context."""
    content = message.get("content")
    texts = (text_of(part).strip() for part in as_list(content))
    text = "\n".join(text for text in texts if text and not _INJECTED.match(text))
    kinds = at(message, "internal_chat_message_metadata_passthrough", "content_item_kinds") or ["unknown"]
    return text if any(str(kind).startswith(("user.", "unknown")) for kind in kinds) else ""


def tool_call(item: Object) -> Move:
    """A function, a custom tool, or a tool of the API's own, such as `web_search` and `local_shell`."""
    name = string(item.get("name")) or item["type"].removesuffix("_call")
    if (namespace := string(item.get("namespace")) or "").startswith("mcp__"):
        name = f"{namespace.removesuffix('__')}__{name}"
    move = call(name, next((item[key] for key in ("arguments", "input", "action") if key in item), None))
    move.valid = item.get("status") != "failed"
    return move


def result_of(item: Object) -> tuple[str, bool]:
    """The output, without the timings that differ between identical ones, and whether the call failed."""
    output = item.get("output", item.get("tools"))
    text = text_of(at(output, "content") or output)
    if has(wrapped := json_in(text), "output", "metadata"):
        code = at(wrapped, "metadata", "exit_code")
        return f"Exit code: {code}\n{wrapped['output']}", bool(code)
    if header := _HEADER.match(text):
        kept = [line for line in header[1].splitlines() if not line.startswith(_INCIDENTAL)]
        status = _EXIT_CODE.search(header[1])
        return "\n".join([*kept, text[header.end() :]]), status is not None and status[1] != "0"
    return text, at(output, "success") is False or reports_failure(text) or bool(_REFUSAL.match(text))


def event_failed(event: Object) -> bool:
    """For the event that reports the end of a call. An MCP tool's failure shows nowhere else."""
    result = event.get("result")
    flagged = has(result, "Err") or at(result, "Ok", "isError") or event.get("success") is False
    return bool(flagged or event.get("exit_code")) or event.get("status") in ("failed", "declined")


def failure(error: Any) -> tuple[Stop, str, str | None]:
    """The stop, the exit status and the error of a turn that broke off."""
    text, status = text_of(at(error, "message")), string(at(error, "codex_error_info")) or "error"
    return ("context_overflow", status, None) if _OVERFLOW.search(status + text) else ("error", status, text)


def usage_of(tokens: Any, before: Any = None) -> Usage:
    """With `before`, what a running total grew by, unless it fell and so has started again."""
    now = [count(at(tokens, key)) for key in (*_TOKENS, "reasoning_output_tokens")]
    earlier = [count(at(before, key)) or 0 for key in (*_TOKENS, "reasoning_output_tokens")]
    if all((new or 0) >= old for new, old in zip(now, earlier, strict=True)):
        now = [new and new - old for new, old in zip(now, earlier, strict=True)]
    return Usage(1, now[0], now[1], None, now[2], now[3] or 0, now[4])


def json_in(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None

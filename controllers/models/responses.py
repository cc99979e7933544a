"""What a chat-completions response means: a reply, or one of the kinds of failure."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from tidegauge.controllers.models.contract import ModelFailure
from tidegauge.controllers.models.failures import (
    as_text,
    blames_the_models_tool_call,
    error_object,
    failure_of,
)
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.tasks.record import Reply, ToolCall

# Finish reasons, in lower case.
_BROKEN_OFF = ("error", "network_error", "insufficient_system_resource", "abort")
_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_FILTERED = ("content_filter", "safety", "recitation", "prohibited_content", "sensitive")
_ORDERLY = ("stop", "tool_calls", *_CUT_OFF)


def read_response(status: int, headers: Mapping[str, str], content: bytes, secrets: Secrets) -> Reply:
    """The body is read before the status, since servers send errors as 200 and overflows as 500."""
    body = _parsed(content)
    if status == 200 and (reply := _reply(body, secrets.hide_in_reply)):
        return reply
    if blames_the_models_tool_call(error_object(body) or body):
        return Reply("", malformed=True)
    raise failure_of(status, headers, body, secrets)


def _parsed(content: bytes) -> Any:
    """By the standard library, which takes the NaN and the half characters that servers do send."""
    text = content.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _reply(body: Any, hide: Callable[[str], str]) -> Reply | None:
    def clean(text: object) -> str:
        # A reply cut inside an emoji holds half a surrogate pair, which no file can store.
        return hide(as_text(text)).encode(errors="replace").decode()

    try:
        choice = body["choices"][0]
        message, finish = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        malformed = blames_the_models_tool_call(f"{finish} {choice.get('native_finish_reason')}")
        if not malformed and (body.get("error") or choice.get("error") or finish in _BROKEN_OFF):
            return None
        if finish.startswith(_FILTERED):
            raise ModelFailure("The server's content filter withheld the reply.")
        content = message.get("content") or message.get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        if not (content or reasoning or functions or malformed or finish in _ORDERLY):
            return None
        prompt_tokens, completion_tokens = _tokens(body.get("usage") or {})
        return Reply(
            text=clean(content),
            reasoning=clean(reasoning) if isinstance(reasoning, str) else None,
            tool_calls=tuple(
                ToolCall(clean(each["name"]), clean(each.get("arguments"))) for each in functions
            ),
            truncated=finish in _CUT_OFF,
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            model=clean(str(body.get("model") or "")) or None,
            malformed=malformed,
        )
    except (LookupError, TypeError, AttributeError):
        return None


def _tokens(usage: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Prompt and completion tokens. All that the total counts was paid for."""
    prompt, completion, total = (
        _count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total")
    )
    if prompt == 0:  # No prompt is empty, so this server does not count.
        return None, None
    if prompt is None or total is None or total < prompt + (completion or 0):
        return prompt, completion
    # Some proxies leave cached tokens out of the prompt's. Gemini and xAI leave thinking out of the reply's.
    cached = sum(_count(usage.get(f"cache_{use}_input_tokens")) or 0 for use in ("read", "creation"))
    if prompt + cached + (completion or 0) <= total:
        prompt += cached
    return prompt, total - prompt


def _count(tokens: object) -> int | None:
    return int(tokens) if isinstance(tokens, (int, float)) and 0 <= tokens < 2**53 else None

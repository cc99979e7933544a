"""What a chat-completions response means: a reply, or one of the kinds of failure."""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from tidegauge.controllers.models.contract import (
    ContextOverflow,
    ModelFailure,
    ModelUnusable,
    TransientFailure,
)
from tidegauge.controllers.models.secrets import Secrets
from tidegauge.tasks.record import Reply, ToolCall

_OVERFLOW = re.compile(
    "context_length_exceeded"  # OpenAI
    "|exceed_context_size_error"  # llama.cpp
    "|maximum context length"  # vLLM, DeepSeek, OpenRouter
    "|longer than the maximum model length"  # vLLM
    "|prompt is too long"  # Anthropic
    "|input token count.{0,20} exceeds the maximum",  # Gemini
    re.I,
)
_NO_CREDIT = re.compile("insufficient_quota|credit balance is too low", re.I)
_BAD_KEY = re.compile("api key not valid|pass a valid api key", re.I)  # Gemini answers 400
_ROLES = re.compile("roles must alternate|system (role|message).{0,20} not (supported|allowed)", re.I)
_UNSUPPORTED = re.compile("unsupported_(parameter|value)|unknown_parameter|unknown name", re.I)

_FIXES = {
    "max_completion_tokens": "Set model.max_tokens_parameter=max_tokens, or change model.max_tokens.",
    "max_tokens": "Set model.max_tokens_parameter=max_completion_tokens, or change model.max_tokens.",
    "temperature": "Set model.temperature=null.",
    "seed": "Set model.send_seed=false.",
    "tool": "Set model.action_format=text.",
    "response_format": "Set model.action_format=text.",
}

# The server broke off while generating: the words of OpenRouter, DeepSeek and vLLM.
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort")
_ORDERLY = ("stop", "length", "tool_calls")


def read_response(status: int, headers: Mapping[str, str], content: bytes, secrets: Secrets) -> Reply:
    """The body is read before the status, since servers send errors as 200 and overflows as 500."""
    body = _parsed(content)
    if status == 200 and (reply := _reply(body, secrets.hide_in_reply)):
        return reply
    raise _failure(status, headers, body, secrets)


def _parsed(content: bytes) -> Any:
    """By the standard library, which takes the NaN and the half characters that servers do send."""
    text = content.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _reply(body: Any, hide: Callable[[str], str]) -> Reply | None:
    def clean(text: str) -> str:
        # A reply cut inside an emoji holds half a surrogate pair, which no file can store.
        return hide(text).encode(errors="replace").decode()

    try:
        choice = body["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        if body.get("error") or choice.get("error") or finish in _BROKEN_OFF:
            return None
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if finish == "content_filter":
            raise ModelFailure("The server's content filter withheld the reply.")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        if not (content or reasoning or functions or finish in _ORDERLY):
            return None
        usage = body.get("usage") or {}
        # No prompt is empty, so a zero comes from a server that does not count.
        usage = {} if usage.get("prompt_tokens") == 0 else usage
        return Reply(
            text=clean(content),
            reasoning=clean(reasoning) if isinstance(reasoning, str) else None,
            tool_calls=tuple(ToolCall(clean(f["name"]), clean(_text(f.get("arguments")))) for f in functions),
            truncated=finish == "length",
            prompt_tokens=_count(usage.get("prompt_tokens")),
            completion_tokens=_count(usage.get("completion_tokens")),
            model=clean(str(body.get("model") or "")) or None,
        )
    except (LookupError, TypeError, AttributeError):
        return None


def _count(tokens: object) -> int | None:
    return int(tokens) if isinstance(tokens, (int, float)) and 0 <= tokens < 2**53 else None


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _failure(status: int, headers: Mapping[str, str], body: Any, secrets: Secrets) -> ModelFailure:
    error = _error_object(body)
    evidence = _text(error or body)
    words = secrets.excerpt(_text(error.get("message") or error or body)[:100_000])
    said = (
        f"The server answered {status}: {words.encode(errors='replace').decode().rstrip('.') or 'nothing'}."
    )
    if status == 200:
        code = str(error.get("code"))
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 502

    if _OVERFLOW.search(evidence):
        return ContextOverflow(said)
    if status == 402 or _NO_CREDIT.search(evidence):
        return ModelUnusable(f"{said} Add credit to the account.")
    if status == 403 and "moderation" in evidence.lower():  # OpenRouter, for this request alone
        return ModelFailure(said)
    if status in (401, 403) or _BAD_KEY.search(evidence):
        return ModelUnusable(f"{said} Check the key in the variable that model.api_key_env names.")
    if status == 407:
        return ModelUnusable(f"{said} Check the credentials in HTTPS_PROXY or HTTP_PROXY.")
    if status in (404, 405) or 300 <= status < 400:
        return ModelUnusable(f"{said} Check the model's name, and model.base_url (it often ends in /v1).")
    if _ROLES.search(evidence):
        return ModelUnusable(f"{said} Set model.fold_system=true.")
    if status in (408, 409, 425, 429) or status >= 500:
        return TransientFailure(said, retry_after=_retry_after(headers), throttled=status == 429)
    if _UNSUPPORTED.search(evidence):
        subject = str(error.get("param") or words)
        fix = next((fix for name, fix in _FIXES.items() if name in subject), "Check model.extra_body.")
        return ModelUnusable(f"{said} {fix}")
    return ModelFailure(said)


def _error_object(body: Any) -> dict[str, Any]:
    """Servers nest it under `error`, in a list (Gemini), in a choice (OpenRouter), or not at all (vLLM)."""
    match body:
        case (
            [{"error": dict(error)}, *_] | {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}
        ):
            return error
        case {"error": str(message)}:
            return {"message": message}
    return body if isinstance(body, dict) else {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait. The header holds either those or a date."""
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None

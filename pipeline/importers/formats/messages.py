"""Plain OpenAI or Anthropic message lists: bare, under `messages`, or many of either."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats import mini_swe_agent, tau2_bench
from tidegauge.pipeline.importers.formats.actions import declared
from tidegauge.pipeline.importers.formats.chat import moves_of, opening_of, replies_of
from tidegauge.pipeline.importers.formats.fields import (
    at,
    damaged,
    entries,
    first,
    full_marks,
    has,
    identifier,
    objects,
    spent,
    stem,
    string,
    total,
    within,
)

_IDS = ("task_id", "instance_id", "id")
_VERDICTS = ("resolved", "is_resolved", "success", "solved", "passed", "reward")
_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": None}


def recognises(log: Log, options: Options) -> bool:
    if mini_swe_agent.recognises(log, options) or tau2_bench.recognises(log, options):
        return False
    entry = first(log)
    messages = entry if isinstance(entry, list) else at(entry, "messages")
    if isinstance(messages, list) and messages:
        entry = messages[0]
    return _is_message(entry) or damaged(log, "role", "content")


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    if _is_message(log.first_record if log.json is None else first(log)):
        yield _episode([message for _, message in entries(log)], stem(log))
        return
    for position, (place, record) in enumerate(entries(log), 1):
        with within(place):
            yield _episode(record, f"{stem(log)}/{position}" if place else stem(log))


def _is_message(entry: Any) -> bool:
    return at(entry, "role") in ("system", "developer", "user", "assistant") and (
        "content" in entry or "tool_calls" in entry
    )


def _episode(record: Any, name: str) -> Trajectory:
    messages = objects(record if isinstance(record, list) else at(record, "messages"), "messages")
    moves, replies = moves_of(messages), replies_of(messages)
    ids = (identifier(record[key], key) for key in _IDS if at(record, key) is not None)
    return Trajectory(
        task_id=next(ids, name),
        opening=opening_of(messages),
        moves=moves,
        success=next((_verdict(record[key], key) for key in _VERDICTS if at(record, key) is not None), None),
        stop=declared(moves),
        usage=spent(
            moves,
            calls=len(replies),
            prompt=total(_prompt_tokens(reply.get("usage")) for reply in replies),
            completion=total(
                at(reply, "usage", "completion_tokens") or at(reply, "usage", "output_tokens")
                for reply in replies
            ),
        ),
        model=next((model for holder in (record, *replies) if (model := string(at(holder, "model")))), None),
    )


def _prompt_tokens(usage: Any) -> Any:
    """Anthropic counts cached tokens apart."""
    if not has(usage, "input_tokens"):
        return at(usage, "prompt_tokens")
    cached = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    return total([usage["input_tokens"], *cached])


def _verdict(value: Any, key: str) -> bool | None:
    if isinstance(value, int | float):
        return full_marks(value)
    if isinstance(value, str) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    raise Unreadable(f"`{key}` is {value!r:.40}, which is not true, false or a number")

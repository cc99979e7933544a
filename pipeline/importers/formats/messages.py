"""Plain lists of OpenAI or Anthropic messages, or of Responses items: bare, under `messages`, or many."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Mark, Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats import mini_swe_agent, tau2_bench
from tidegauge.pipeline.importers.parsing.chat import Chat, text_of
from tidegauge.pipeline.importers.parsing.fields import at, full_marks, identifier, objects, string
from tidegauge.pipeline.importers.parsing.files import damaged, entries, first, stem, within
from tidegauge.pipeline.importers.parsing.usage import spent
from tidegauge.tasks.record.conversation.actions import declared
from tidegauge.tasks.record.conversation.reading import shows_exit_codes
from tidegauge.tasks.record.episode import Usage
from tidegauge.tasks.record.message import INSTRUCTING
from tidegauge.tasks.record.outcome_words import Outcome, read_score

_IDS = ("task_id", "instance_id", "id")
_VERDICTS = ("resolved", "is_resolved", "success", "solved", "passed", "reward")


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
    has_role = at(entry, "role") in (*INSTRUCTING, "user", "assistant")
    is_item = at(entry, "type") == "function_call" and "call_id" in entry
    return is_item or (has_role and ("content" in entry or "tool_calls" in entry))


def _episode(record: Any, name: str) -> Trajectory:
    chat = Chat(objects(record if isinstance(record, list) else at(record, "messages"), "messages"))
    moves, replies = chat.moves(), chat.replies
    # With neither flags nor exit codes, the failures that are found may be only a few.
    marks: set[Mark] = {"refused"} if chat.has_flags or shows_exit_codes(moves) else set()
    if chat.has_stop_reasons:
        marks.add("truncated")
    ids = (identifier(record[key], key) for key in _IDS if at(record, key) is not None)
    usages = [move.usage for move in moves if move.usage]
    outcome = _outcome(record)
    return Trajectory(
        task_id=next(ids, name),
        system_prompt=chat.system_prompt or text_of(at(record, "system")),
        opening=chat.opening,
        opening_screenshot=chat.opening_picture,
        moves=moves,
        marks=marks,
        success=outcome.success,
        stop=outcome.stop or declared(moves),
        error=outcome.error,
        patch=string(at(record, "model_patch")) or string(at(record, "test_result", "git_patch")),
        usage=Usage.total(usages) if 0 < len(usages) == len(moves) else spent(moves, calls=len(replies)),
        model=next((model for holder in (record, *replies) if (model := string(at(holder, "model")))), None),
    )


def _outcome(record: Any) -> Outcome:
    key = next((key for key in _VERDICTS if at(record, key) is not None), "")
    value = record[key] if key else None
    try:
        # A reward may be any number.
        return Outcome(full_marks(value)) if isinstance(value, int | float) else read_score(value)
    except ValueError as error:
        raise Unreadable(f"`{key}` is {value!r:.40}, and must be {error}") from None

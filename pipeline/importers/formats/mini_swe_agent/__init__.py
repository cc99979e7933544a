"""mini-swe-agent 1.x and 2.x: one episode in each `.traj.json` file."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from tidegauge.pipeline.importers.contract import Log, Options, Trajectory
from tidegauge.pipeline.importers.formats.mini_swe_agent.turns import Turns, is_reply
from tidegauge.pipeline.importers.parsing.chat import Chat
from tidegauge.pipeline.importers.parsing.fields import at, count, has, number, objects, string
from tidegauge.pipeline.importers.parsing.files import damaged, first, stem, whole
from tidegauge.tasks.record.conversation.actions import declared
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.episode import UNKNOWN_USAGE, Usage
from tidegauge.tasks.record.outcome_words import Stop

_SUBMIT = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_STOPS: dict[str, Stop | None] = {
    "Submitted": "finished",
    "TimeExceeded": "max_seconds",
    "ContextWindowExceededError": "context_overflow",
    "RepeatedFormatError": None,
}


def recognises(log: Log, options: Options) -> bool:
    if isinstance(log.json, list):
        # With tool calls, a bare list is read as any other list of messages.
        return (
            has(first(log), "role")
            and any(_SUBMIT.search(string(at(message, "content")) or "") for message in log.json[:2])
            and not any(at(message, "tool_calls") for message in log.json)
        )
    version = string(at(log.json, "trajectory_format")) or ""
    return version.startswith("mini-swe-agent") or damaged(log, "mini_version")


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    record = whole(log)
    messages = objects(record if isinstance(record, list) else at(record, "messages"), "messages")
    info = at(record, "info")
    status = string(at(info, "exit_status"))
    turns = Turns(messages, at(info, "config", "agent"), submitted=status == "Submitted")
    if turns.replies and status in (None, "Submitted"):
        _finish(turns.replies[-1], submitted=status is not None)
    moves = [move for reply in turns.replies for move in reply]
    stop = _stop(status, info) if status else declared(moves)
    # After any other end, 1.x keeps the exception's text in this place.
    submission = at(info, "submission") if status == "Submitted" else None
    before_reply = Chat([*takewhile(lambda message: not is_reply(message), messages)])
    yield Trajectory(
        task_id=string(at(record, "instance_id")) or stem(log),
        system_prompt=before_reply.system_prompt,
        opening=before_reply.opening,
        moves=moves,
        marks=turns.marks,
        stop=stop,
        exit_status=status,
        error=status if stop == "error" else None,
        patch=submission if isinstance(submission, str) else None,
        usage=_usage(turns.replies, at(info, "model_stats"), stop),
        model=string(at(info, "config", "model", "model_name")),
    )


def _finish(reply: list[Move], submitted: bool) -> None:
    """The agent never saw what its submission printed, and the commands after it never ran."""
    for position, move in enumerate(reply, 1):
        marked = _SUBMIT.search(move.action) and (submitted or move.valid)
        if not move.unreadable and (marked or (submitted and len(reply) == 1)):
            move.kind, move.observation, move.valid = "finish", "", True
            del reply[position:]


def _usage(replies: list[list[Move]], stats: Any, stop: Stop | None) -> Usage:
    calls, cost = count(at(stats, "api_calls")), number(at(stats, "instance_cost"))
    # A call that raised is counted, and has no reply. Any other that has none was paid for.
    missing = (calls or 0) > len(replies) + (stop in ("error", "context_overflow"))
    summed = UNKNOWN_USAGE if missing else Usage.total(reply[0].usage or UNKNOWN_USAGE for reply in replies)
    return replace(summed, calls=calls or summed.calls, cost_usd=cost or summed.cost_usd)


def _stop(status: str, info: Any) -> Stop | None:
    if status != "LimitsExceeded":
        return _STOPS.get(status, "error")
    # One status stands for both the step limit and the cost limit.
    limit = number(at(info, "config", "agent", "cost_limit"))
    cost = number(at(info, "model_stats", "instance_cost"))
    return "max_cost" if limit and cost and cost >= limit else "max_turns"

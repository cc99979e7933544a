"""mini-swe-agent 1.x and 2.x: one episode in each `.traj.json` file."""

import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import command, declared
from tidegauge.pipeline.importers.formats.chat import opening_of, text_of
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    count,
    damaged,
    elapsed,
    first,
    has,
    moment,
    number,
    objects,
    spent,
    stem,
    string,
    total,
    whole,
)

_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")
_SUBMIT = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_STOPS: dict[str, Stop] = {
    "Submitted": "finished",
    "TimeExceeded": "max_seconds",
    "ContextWindowExceededError": "context_overflow",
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
    moves = list(_moves(messages))
    info = at(record, "info")
    status = string(at(info, "exit_status"))
    if moves and status in (None, "Submitted") and _SUBMIT.search(moves[-1].action):
        # What follows is the patch, which the agent never saw.
        moves[-1].kind, moves[-1].observation = "finish", ""
    stop = _stop(status, info) if status else declared(moves)
    # Dropped replies were paid for too: without them, the tokens are unknown.
    responses = [response for message in messages if (response := at(message, "extra", "response"))]
    calls = count(at(info, "model_stats", "api_calls"))
    if calls is not None and calls > len(responses) + (stop == "error"):
        responses = []
    yield Trajectory(
        task_id=string(at(record, "instance_id")) or stem(log),
        opening=opening_of(messages),
        moves=moves,
        stop=stop,
        error=status if stop == "error" else None,
        usage=spent(
            moves,
            calls=calls,
            prompt=total(at(response, "usage", "prompt_tokens") for response in responses),
            completion=total(at(response, "usage", "completion_tokens") for response in responses),
            cost=at(info, "model_stats", "instance_cost"),
        ),
        model=string(at(info, "config", "model", "model_name")),
    )


def _moves(messages: list[Object]) -> Iterator[Move]:
    waiting: list[tuple[Any, Move]] = []
    for position, message in enumerate(messages, 1):
        time = moment(at(message, "extra", "timestamp"))
        if not string(message.get("role")):
            raise Unreadable(f"message {position} has no `role`")
        if message["role"] == "assistant":
            waiting = list(_commands(message))
            for _, move in waiting:
                move.started_at = time
                yield move
        elif waiting and message["role"] != "exit" and not at(message, "extra", "exit_status"):
            ids = [call_id for call_id, _ in waiting]
            call_id = message.get("tool_call_id")
            _, move = waiting.pop(ids.index(call_id) if call_id in ids else 0)
            move.observation = text_of(message.get("content"))
            move.seconds = elapsed(move.started_at, time)


def _commands(reply: Object) -> Iterator[tuple[Any, Move]]:
    text = text_of(reply.get("content"))
    said, *rest = _BLOCK.split(text)
    if has(reply.get("extra"), "actions"):
        for action in objects(reply["extra"]["actions"], "extra.actions"):
            if "command" not in action:
                raise Unreadable("an entry of `extra.actions` has no `command`")
            yield action.get("tool_call_id"), command(text_of(action["command"]), said)
            said = ""
    elif len(blocks := [part.partition("\n```")[0] for part in rest if "\n```" in part]) == 1:
        yield None, command(blocks[0], said)


def _stop(status: str, info: Any) -> Stop:
    if status != "LimitsExceeded":
        return _STOPS.get(status, "error")
    # One status stands for both the step limit and the cost limit.
    limit = number(at(info, "config", "agent", "cost_limit"))
    cost = number(at(info, "model_stats", "instance_cost"))
    return "max_cost" if limit and cost and cost >= limit else "max_turns"

"""SWE-agent: one episode in each `.traj` file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import command
from tidegauge.pipeline.importers.formats.chat import opening_of, text_of
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    damaged,
    has,
    number,
    objects,
    spent,
    stem,
    string,
    whole,
)

_STOPS: dict[str, Stop] = {
    "exit_cost": "max_cost",
    "exit_context": "context_overflow",
    "exit_total_execution_time": "max_seconds",
    "exit_command_timeout": "max_seconds",
    "exit_forfeit": "gave_up",
    "exit_command": "gave_up",
}


def recognises(log: Log, options: Options) -> bool:
    if has(log.json, "trajectory", "info") and (has(log.json, "history") or has(log.json, "environment")):
        return True
    if log.name.endswith(".traj"):
        return has(log.json, "history") or has(log.json, "trajectory") or damaged(log)
    return damaged(log, "environment", "trajectory", "action")


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    record = whole(log)
    steps = objects(at(record, "trajectory"), "trajectory")
    moves = [_move(step, position) for position, step in enumerate(steps, 1)]
    status = string(at(record, "info", "exit_status")) or ""
    cut_short = re.search(r"exit_\w+", status)
    # The harness closes such a run with a step of its own, which is named for the cause or is blank.
    while moves and (re.fullmatch(r"exit_\w+", moves[-1].action) or (cut_short and not moves[-1].action)):
        moves.pop()
    stop = _STOPS.get(cut_short[0], "error") if cut_short else "finished" if status == "submitted" else None
    if stop == "finished" and moves and moves[-1].kind == "submit":
        moves[-1].kind = "finish"
    history = objects(record.get("history") or [], "history")
    stats = at(record, "info", "model_stats")
    yield Trajectory(
        task_id=stem(log),
        opening=opening_of([message for message in history if not message.get("is_demo")]),
        moves=moves,
        stop=stop,
        error=status if stop == "error" else None,
        usage=spent(
            moves,
            calls=at(stats, "api_calls"),
            prompt=at(stats, "tokens_sent"),
            completion=at(stats, "tokens_received"),
            cost=at(stats, "instance_cost"),
        ),
        model=_model(record.get("replay_config")),
    )


def _move(step: Object, position: int) -> Move:
    if not isinstance(step.get("action"), str):
        raise Unreadable(f"step {position} of `trajectory` has no `action` text")
    move = command(step["action"], text_of(step.get("thought")))
    move.observation = text_of(step.get("observation"))
    move.seconds = number(step.get("execution_time"))
    return move


def _model(config: Any) -> str | None:
    if isinstance(config, str):
        try:
            config = json.loads(config)
        except (ValueError, RecursionError):
            return None
    return string(at(config, "agent", "model", "name"))

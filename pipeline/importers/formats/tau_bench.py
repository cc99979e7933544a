"""tau-bench: a list of conversations with a simulated customer, each with its reward."""

import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory
from tidegauge.pipeline.importers.formats.chat import moves_of, opening_of, replies_of, spoken, text_of
from tidegauge.pipeline.importers.formats.fields import (
    at,
    count,
    damaged,
    entries,
    first,
    full_marks,
    has,
    identifier,
    objects,
    spent,
    string,
    within,
)

_POLICY = re.compile(r"#\s*(\w+) agent policy", re.IGNORECASE)


def recognises(log: Log, options: Options) -> bool:
    return has(first(log), "task_id", "reward", "traj") or damaged(log, "task_id", "reward", "traj")


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    # An episode that broke has no messages to name its domain.
    usual = next(filter(None, (_domain(record) for _, record in entries(log))), None)
    for place, record in entries(log):
        with within(place):
            yield _episode(record, _domain(record) or usual)


def _domain(record: Any) -> str | None:
    messages = at(record, "traj")
    policy = text_of(at(messages[0], "content")) if isinstance(messages, list) and messages else ""
    title = _POLICY.match(policy)
    return title[1].lower() if title else None


def _episode(record: Any, domain: str | None) -> Trajectory:
    task_id = identifier(at(record, "task_id"), "task_id")
    messages = objects(record.get("traj"), "traj")
    moves = moves_of(messages, spoken)
    error = string(at(record, "info", "error"))
    return Trajectory(
        # Every domain numbers its tasks from 0.
        task_id=f"{domain}/{task_id}" if domain else task_id,
        repeat=count(record.get("trial")),
        task_kind=domain,
        opening=opening_of(messages),
        moves=moves,
        success=full_marks(record.get("reward")),
        stop="error" if error else _stop(moves, record.get("info")),
        error=error,
        usage=spent(moves, calls=len(replies_of(messages))),
    )


def _stop(moves: list[Move], info: Any) -> Stop | None:
    if moves and moves[-1].kind == "transfer_to_human_agents":
        return "finished"
    return "max_turns" if has(info, "reward_info") and info["reward_info"] is None else None

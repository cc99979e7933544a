"""tau-bench: a list of conversations with a simulated customer, each with its reward."""

import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Options, Trajectory
from tidegauge.pipeline.importers.parsing.chat import Chat, text_of
from tidegauge.pipeline.importers.parsing.fields import (
    at,
    count,
    decoded,
    full_marks,
    has,
    identifier,
    objects,
    string,
)
from tidegauge.pipeline.importers.parsing.files import damaged, entries, first, within
from tidegauge.pipeline.importers.parsing.usage import spent
from tidegauge.tasks.record.conversation.actions import call, spoken
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.episode import Grading
from tidegauge.tasks.record.outcome_words import Stop

_POLICY = re.compile(r"#\s*(\w+) agent policy", re.IGNORECASE)
_REFUSALS = ("Error:", "Unknown action")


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
    chat = Chat(objects(record.get("traj"), "traj"))
    moves = chat.moves(_written)
    for move in moves:
        if move.kind != "reply":
            move.observation = move.observation.removeprefix("API output: ")
            move.valid = not move.observation.startswith(_REFUSALS)
    error = string(at(record, "info", "error"))
    return Trajectory(
        # Every domain numbers its tasks from 0.
        task_id=f"{domain}/{task_id}" if domain else task_id,
        repeat=count(record.get("trial")),
        task_kind=domain,
        system_prompt=chat.system_prompt,
        opening=chat.opening,
        moves=moves,
        marks={"refused"},
        success=full_marks(record.get("reward")),
        stop="error" if error else _stop(moves, record.get("info")),
        error=error,
        grading=_grading(at(record, "info", "reward_info", "info")),
        usage=spent(moves, calls=len(chat.replies)),
    )


def _written(text: str) -> Move:
    """The `act` and `react` agents write a call as JSON after `Action:`. The customer gets other text."""
    thought, label, written = text.rpartition("Action:")
    action = decoded(written) if label else None
    if not (has(action, "arguments") and (name := string(at(action, "name")))):
        return spoken(text)
    if name == "respond":
        return Move(
            action=text_of(at(action, "arguments", "content")).strip(), kind="reply", said=thought.strip()
        )
    return call(name, at(action, "arguments"), thought.strip())


def _grading(found: Any) -> Grading | None:
    """A task that asks for outputs has only their checks on record, and not the database's."""
    checks = {"database": bool(found["r_actions"])} if has(found, "r_actions") else {}
    if isinstance(outputs := at(found, "outputs"), dict):
        checks |= {f"says {output}": bool(said) for output, said in outputs.items()}
    return Grading(target_tests=checks) if checks else None


def _stop(moves: list[Move], info: Any) -> Stop | None:
    if moves and moves[-1].kind == "transfer_to_human_agents":
        return "finished"
    return "max_turns" if has(info, "reward_info") and info["reward_info"] is None else None

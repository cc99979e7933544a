"""Inspect AI: a `.json` log, or a `.eval` one, which is a zip with a member for each sample."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import declared
from tidegauge.pipeline.importers.formats.archive import Archive
from tidegauge.pipeline.importers.formats.chat import moves_of, opening_of, replies_of, spoken
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    count,
    damaged,
    full_marks,
    has,
    identifier,
    number,
    objects,
    spent,
    string,
    whole,
    within,
)
from tidegauge.tasks.record import Usage

_ZIP = b"PK\x03\x04"
_HEADERS = ("header.json", "_journal/start.json")
"""A run that was cut short has only the second."""
_LIMITS: dict[str, Stop] = {
    "message": "max_turns",
    "turn": "max_turns",
    "token": "max_tokens",
    "time": "max_seconds",
    "working": "max_seconds",
    "cost": "max_cost",
    "context": "context_overflow",
}
_GRADES = {"c": True, "yes": True, "true": True} | dict.fromkeys(("i", "p", "n", "no", "false"), False)


def recognises(log: Log, options: Options) -> bool:
    if log.head.startswith(_ZIP):
        first_member = log.head[30:]
        return log.name.endswith(".eval") or first_member.startswith(tuple(map(str.encode, _HEADERS)))
    return has(log.json, "version", "status", "eval") or damaged(log, "version", "status", "eval")


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    found = False
    for place, header, sample in _zipped(log) if log.head.startswith(_ZIP) else _plain(log):
        found = True
        with within(place):
            yield _episode(sample, at(header, "eval"))
    if not found:
        raise Unreadable("it holds no samples: the run broke before the first, or did not log them")


def _plain(log: Log) -> Iterator[tuple[str, Any, Any]]:
    for position, sample in enumerate(objects(at(whole(log), "samples") or [], "samples"), 1):
        yield f"sample {position}", log.json, sample


def _zipped(log: Log) -> Iterator[tuple[str, Any, Any]]:
    with log.open() as file:
        archive = Archive(file)
        header = next((archive.json(name) for name in _HEADERS if name in archive.members), None)
        for name in archive.members:
            if name.startswith("samples/") and name.endswith(".json"):
                yield name, header, archive.json(name)


def _episode(sample: Any, run: Any) -> Trajectory:
    sample_id = identifier(at(sample, "id"), "id")
    # Replies that came with the input are worked examples.
    messages = [
        message
        for message in objects(sample.get("messages"), "messages")
        if (message.get("role"), message.get("source")) != ("assistant", "input")
    ]
    moves = moves_of(messages, spoken)
    for move in moves:
        move.observation = _attached(move.observation, sample)
    task, model, epoch = string(at(run, "task")), string(at(run, "model")), count(sample.get("epoch"))
    error = string(at(sample, "error", "message"))
    return Trajectory(
        task_id=f"{task}/{sample_id}" if task else sample_id,
        repeat=epoch - 1 if epoch else None,
        task_kind=task,
        opening=_attached(opening_of(messages), sample),
        moves=moves,
        success=_verdict(sample.get("scores")),
        stop="error" if error else _LIMITS.get(str(at(sample, "limit", "type"))) or declared(moves),
        error=error,
        usage=_usage(moves, len(replies_of(messages)), at(sample, "model_usage", model or "")),
        model=model,
    )


def _attached(text: str, sample: Object) -> str:
    if not text.startswith("attachment://"):
        return text
    return string(at(sample, "attachments", text.removeprefix("attachment://"))) or text


def _verdict(scores: Any) -> bool | None:
    """By the first scorer. A score of several parts is no verdict."""
    value = at(next(iter(scores.values()), None), "value") if isinstance(scores, dict) else None
    if isinstance(value, str):
        try:
            return full_marks(float(value))
        except ValueError:
            return _GRADES.get(value.lower())
    return full_marks(number(value))


def _usage(moves: list[Move], calls: int, used: Any) -> Usage:
    """Some providers leave cached tokens out of `input_tokens`, but none out of the total."""
    everything, output = count(at(used, "total_tokens")), count(at(used, "output_tokens"))
    prompt = everything - output if everything and output is not None else at(used, "input_tokens")
    return spent(moves, calls=calls, prompt=prompt, completion=output, cost=at(used, "total_cost"))

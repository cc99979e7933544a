"""ATIF, Harbor's Agent Trajectory Interchange Format. An episode may run on through several files."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import call, declared, written
from tidegauge.pipeline.importers.formats.chat import opening_of, text_of
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    damaged,
    identifier,
    moment,
    objects,
    spent,
    string,
    total,
    whole,
)
from tidegauge.pipeline.importers.formats.harbor import Trial
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.record import Usage

_NOT_PARSED = "Previous response had parsing errors"


def recognises(log: Log, options: Options) -> bool:
    version = string(at(log.json, "schema_version")) or ""
    return version.startswith("ATIF-v") or (b'"ATIF-v' in log.head and damaged(log, "schema_version"))


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    # Before asking whose part this is: in a circle, every file is a part of another.
    records = _continued(log)
    if _is_a_part(log):
        return
    steps = [step for record in records for step in _steps(record) if not step.get("is_copied_context")]
    replies = [step for step in steps if step["source"] == "agent"]
    moves = list(_moves(replies))
    trial = Trial(log)
    last_words = _in_message(text_of(replies[-1].get("message"))) if replies else None
    stop = trial.stop or declared(moves) or declared([last_words] if last_words else [])
    yield Trajectory(
        task_id=trial.task_id,
        opening=opening_of(
            [
                {
                    "role": "assistant" if step["source"] == "agent" else step["source"],
                    "content": step.get("message"),
                }
                for step in steps
            ]
        ),
        moves=moves,
        success=trial.success,
        stop=stop,
        error=trial.raised if stop == "error" else None,
        usage=_usage(moves, replies, records[-1].get("final_metrics"), at(trial.result, "agent_result")),
        model=string(at(records[0], "agent", "model_name"))
        or next((name for reply in replies if (name := string(reply.get("model_name")))), None),
    )


def _steps(record: Any) -> list[Object]:
    steps = objects(at(record, "steps"), "steps")
    for position, step in enumerate(steps, 1):
        if step.get("source") not in ("agent", "user", "system"):
            raise Unreadable(f"the `source` of step {position} is not agent, user or system")
    return steps


def _results(step: Object) -> list[Object]:
    if not isinstance(step.get("observation") or {}, dict):
        raise Unreadable("the `observation` of a step is not an object with `results`")
    return objects(at(step, "observation", "results") or [], "observation.results")


def _continued(log: Log) -> list[Object]:
    records, seen = [whole(log)], {log.path.resolve()}
    while name := string(at(records[-1], "continued_trajectory_ref")):
        following = _referenced(log, name)
        if following is None:
            raise Unreadable(f"it continues in {name!r}, which is missing or outside the folder being read")
        log = following
        if log.path.resolve() in seen:
            raise Unreadable(f"its continuations lead in a circle, back to {name!r}")
        seen.add(log.path.resolve())
        records.append(whole(log))
    return records


def _referenced(log: Log, name: str) -> Log | None:
    return log.referenced(name) or log.referenced(f"{name}.gz")


def _is_a_part(log: Log) -> bool:
    """Whether the file is a continuation or a subagent's, which only the file that names it can tell."""
    path = log.path.resolve()
    above = _referenced(log, "../trajectory.json")
    return (
        log.name.startswith("trajectory.summarization-")
        or path in _parts_in(path.parent, path.parent.stat().st_mtime_ns)
        or (above is not None and path in _parts_of(above))
    )


@lru_cache(maxsize=16)
def _parts_in(folder: Path, changed_at: int) -> frozenset[Path]:
    """Cached until the folder changes, or one of n files would be read n times."""
    files = (path for path in folder.glob("*.json*") if path.is_file() and not path.is_symlink())
    return frozenset(part for path in files for part in _parts_of(LogFile(path, folder)))


def _parts_of(log: Log) -> set[Path]:
    names = []
    # A broken file is reported when its own turn comes.
    with suppress(Unreadable):
        if b'"ATIF-v' in log.head:
            names.append(at(log.json, "continued_trajectory_ref"))
            for result in (result for step in _steps(log.json) for result in _results(step)):
                references = objects(result.get("subagent_trajectory_ref") or [], "subagent_trajectory_ref")
                names += [reference.get("trajectory_path") for reference in references]
    files = (_referenced(log, name) for name in names if string(name))
    return {file.path.resolve() for file in files if file} - {log.path.resolve()}


def _moves(replies: list[Object]) -> Iterator[Move]:
    # Claude Code gives its words a step of their own, ahead of the calls.
    words: list[str] = []
    for step in replies:
        message, results = text_of(step.get("message")), _results(step)
        if calls := objects(step.get("tool_calls") or [], "tool_calls"):
            moves = list(_called(calls, results))
            moves[0].said = message
        elif results:
            moves = [_uncalled(message, _content(results))]
        else:
            words.append(message)
            continue
        moves[0].said = "\n\n".join(filter(None, [*words, moves[0].said]))
        words.clear()
        for move in moves:
            move.started_at = moment(step.get("timestamp"))
            yield move


def _called(calls: list[Object], results: list[Object]) -> Iterator[Move]:
    unlinked = [result for result in results if result.get("source_call_id") is None]
    for position, made in enumerate(calls):
        move = call(identifier(made.get("function_name"), "function_name"), made.get("arguments"))
        call_id = made.get("tool_call_id")
        own = [
            result for result in results if call_id is not None and result.get("source_call_id") == call_id
        ]
        # Terminus shows one screen for all the commands of a step.
        move.observation = _content(
            own or ([unlinked[position]] if len(unlinked) == len(calls) else unlinked)
        )
        yield move


def _uncalled(message: str, observation: str) -> Move:
    if observation.startswith(_NOT_PARSED):
        return Move(action=message.strip(), observation=observation, valid=False, unreadable=True)
    move = _in_message(message)
    move.observation = observation
    return move


def _in_message(message: str) -> Move:
    """Terminus writes its commands into a JSON text, beside its analysis and plan."""
    try:
        plan = json.loads(message[message.index("{") : message.rindex("}") + 1])
        keystrokes = "".join(entry["keystrokes"] for entry in plan["commands"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return written(message)
    said = "\n".join(filter(None, (string(plan.get(key)) for key in ("analysis", "plan"))))
    if not keystrokes and plan.get("task_complete"):
        return call("mark_task_complete", None, said)
    return call("bash_command", {"keystrokes": keystrokes}, said)


def _content(results: list[Object]) -> str:
    return "\n".join(text_of(result.get("content")) for result in results)


def _usage(moves: list[Move], replies: list[Object], final: Any, of_trial: Any) -> Usage:
    """The last file's totals cover the files before it, and the subagents."""
    metered = [reply for reply in replies if reply.get("metrics")]

    def figure(name: str, name_in_trial: str) -> Any:
        summed = total(at(reply, "metrics", name) for reply in metered)
        known = (at(final, f"total_{name}"), summed, at(of_trial, name_in_trial))
        return next((value for value in known if value is not None), None)

    return spent(
        moves,
        calls=total(reply.get("llm_call_count") or 1 for reply in metered),
        prompt=figure("prompt_tokens", "n_input_tokens"),
        completion=figure("completion_tokens", "n_output_tokens"),
        cost=figure("cost_usd", "cost_usd"),
    )

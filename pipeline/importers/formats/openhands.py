"""OpenHands: a list of events, or `output.jsonl` with an episode on each line."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import call, command, declared
from tidegauge.pipeline.importers.formats.chat import spoken, text_of
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    beside,
    damaged,
    elapsed,
    entries,
    first,
    has,
    identifier,
    moment,
    objects,
    spent,
    stem,
    string,
    whole,
    within,
)

_NOT_ACTIONS = ("system", "recall", "change_agent_state", "condensation", "null")
_NOT_RESULTS = ("null", "agent_state_changed")
_BOOKKEEPING = {"confirmation_state", "hidden", "impl_source", "blocking", "is_static", "include_extra"}
_LIMITS: dict[str, Stop] = {
    "maximum iteration": "max_turns",
    "maximum budget": "max_cost",
    "contextwindowexceeded": "context_overflow",
    "context window": "context_overflow",
    "timeout after": "max_seconds",
}


def recognises(log: Log, options: Options) -> bool:
    entry = first(log)
    if has(entry, "instance_id", "history"):
        return any(key in entry for key in ("instruction", "metadata", "test_result"))
    return (isinstance(log.json, list) and _is_event(entry)) or (
        damaged(log, "source", "action", "args") or damaged(log, "instance_id", "test_result", "instruction")
    )


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    if isinstance(log.json, list) and not has(first(log), "history"):
        yield _in_trial(_episode({"instance_id": stem(log), "history": log.json}), log)
        return
    for place, record in entries(log):
        with within(place):
            yield _episode(record)


def _is_event(entry: Any) -> bool:
    return has(entry, "action", "args") or has(entry, "observation", "content", "extras")


def _episode(record: Any) -> Trajectory:
    task_id = identifier(at(record, "instance_id"), "instance_id")
    events = _events(record)
    moves = _moves(events)
    error = string(record.get("error")) or _last_error(events)
    stop = _stop(error) if error else declared(moves)
    # The figures on events are running totals.
    metrics = record.get("metrics") or next(
        (e["llm_metrics"] for e in events[::-1] if e.get("llm_metrics")), None
    )
    each_call = at(metrics, "token_usages")
    asked = (text_of(at(event, "args", "content")) for event in events if event.get("action") == "message")
    models = (string(at(event, "tool_call_metadata", "model_response", "model")) for event in events)
    verdicts = (at(record, "report", "resolved"), at(record, "test_result", "report", "resolved"))
    return Trajectory(
        task_id=task_id,
        opening=string(record.get("instruction")) or next(asked, ""),
        moves=moves,
        success=next((verdict for verdict in verdicts if isinstance(verdict, bool)), None),
        stop=stop,
        error=error if stop == "error" else None,
        usage=spent(
            moves,
            calls=len(each_call) if isinstance(each_call, list) else None,
            prompt=at(metrics, "accumulated_token_usage", "prompt_tokens"),
            completion=at(metrics, "accumulated_token_usage", "completion_tokens"),
            cost=at(metrics, "accumulated_cost"),
        ),
        model=string(at(record, "metadata", "llm_config", "model")) or next(filter(None, models), None),
    )


def _events(record: Object) -> list[Object]:
    history = record.get("history")
    if history is None and record.get("error"):
        return []
    if isinstance(history, list):
        # Early versions wrote pairs of an action and its observation.
        history = [event for entry in history for event in (entry if isinstance(entry, list) else [entry])]
    events = objects(history, "history")
    for position, event in enumerate(events, 1):
        if not string(event.get("action")) and not string(event.get("observation")):
            raise Unreadable(f"event {position} is neither an `action` nor an `observation`")
    return events


def _moves(events: list[Object]) -> list[Move]:
    moves: list[Move] = []
    by_id: dict[str, Move] = {}
    for event in events:
        action, time = string(event.get("action")), moment(event.get("timestamp"))
        # Old files name no source. Their messages are the user's, unless they wait for an answer.
        unnamed = "user" if action == "message" and not at(event, "args", "wait_for_response") else "agent"
        source = event.get("source") or unnamed
        if action and source == "agent" and action not in _NOT_ACTIONS:
            moves.append(_move(action, event.get("args")))
            moves[-1].started_at = time
            by_id[str(event.get("id"))] = moves[-1]
        elif action == "message" and moves and moves[-1].kind == "reply":
            moves[-1].observation = text_of(at(event, "args", "content"))
        elif not action and event["observation"] not in _NOT_RESULTS:
            if event.get("cause") is not None:
                move = by_id.pop(str(event["cause"]), None)
            else:
                follows = moves and not moves[-1].observation and event["observation"] != "error"
                move = moves[-1] if follows else None
            if move:
                move.observation = text_of(event.get("content"))
                move.seconds = elapsed(move.started_at, time)
    return moves


def _move(action: str, arguments: Any) -> Move:
    if not isinstance(arguments, dict):
        raise Unreadable(f"the `args` of a `{action}` action are missing or are not an object")
    if action == "message":
        return spoken(text_of(arguments.get("content")))
    said = "" if action == "think" else text_of(arguments.get("thought"))
    if action == "run":
        return command(text_of(arguments.get("command")), said)
    meant = {key: value for key, value in arguments.items() if value is not None and key not in _BOOKKEEPING}
    move = call(action, meant, said)
    if action == "reject" or (action == "finish" and arguments.get("task_completed") in ("false", False)):
        move.kind = "give_up"
    return move


def _last_error(events: list[Object]) -> str | None:
    last = events[-1].get("extras") if events else None
    return (string(at(last, "reason")) or "error") if at(last, "agent_state") == "error" else None


def _stop(error: str) -> Stop:
    return next((stop for words, stop in _LIMITS.items() if words in error.lower()), "error")


def _in_trial(trajectory: Trajectory, log: Log) -> Trajectory:
    """Terminal-Bench 1 keeps `results.json` beside `agent-logs`."""
    folders = [folder.name for folder in log.path.absolute().parents]
    if "agent-logs" not in folders:
        return trajectory
    file = beside(log, "../" * (folders.index("agent-logs") + 1) + "results.json")
    result = whole(file) if file else None
    trajectory.task_id = string(at(result, "task_id")) or trajectory.task_id
    if isinstance(resolved := at(result, "is_resolved"), bool):
        trajectory.success = resolved
    if at(result, "failure_mode") == "agent_timeout":
        trajectory.stop = "max_seconds"
    return trajectory

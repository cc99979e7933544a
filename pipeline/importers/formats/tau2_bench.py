"""tau2-bench: simulations in which the customer may have tools too."""

from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.chat import moves_of, opening_of, replies_of, spoken
from tidegauge.pipeline.importers.formats.fields import (
    Object,
    at,
    count,
    damaged,
    full_marks,
    has,
    identifier,
    objects,
    spent,
    string,
    total,
    whole,
    within,
)

_STOPS: dict[str, Stop] = {
    "agent_stop": "finished",
    "max_steps": "max_turns",
    "timeout": "max_seconds",
    "context_window_exceeded": "context_overflow",
    "agent_error": "error",
    "user_error": "error",
    "infrastructure_error": "error",
    "unexpected_error": "error",
}


def recognises(log: Log, options: Options) -> bool:
    return (
        has(log.json, "info", "simulations")
        or has(log.json, "task_id", "termination_reason", "reward_info")
        or damaged(log, "timestamp", "info", "user_info")
    )


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    results = whole(log)
    simulations = [results] if has(results, "task_id") else objects(at(results, "simulations"), "simulations")
    if not simulations:
        raise Unreadable("`simulations` is empty")
    for position, simulation in enumerate(simulations, 1):
        with within(f"simulation {position}"):
            yield _episode(simulation, results.get("info"))


def _episode(simulation: Object, info: Any) -> Trajectory:
    if simulation.get("ticks") and not simulation.get("messages"):
        raise Unreadable("it is a voice run, with `ticks` in place of `messages`; those are not read")
    task_id = identifier(simulation.get("task_id"), "task_id")
    domain = string(at(info, "environment_info", "domain_name"))
    messages = _seen_by_agent(objects(simulation.get("messages"), "messages"))
    moves, replies = moves_of(messages, spoken), replies_of(messages)
    reason = str(simulation.get("termination_reason"))
    stop = _STOPS.get(reason)
    return Trajectory(
        task_id=f"{domain}/{task_id}" if domain else task_id,
        repeat=count(simulation.get("trial")),
        task_kind=domain,
        opening=opening_of(messages),
        moves=moves,
        success=full_marks(at(simulation, "reward_info", "reward")),
        stop=stop,
        error=reason if stop == "error" else None,
        usage=spent(
            moves,
            calls=len(replies),
            prompt=total(at(reply, "usage", "prompt_tokens") for reply in replies),
            completion=total(at(reply, "usage", "completion_tokens") for reply in replies),
            cost=simulation.get("agent_cost"),
        ),
        model=string(at(info, "agent_info", "llm")),
    )


def _seen_by_agent(messages: list[Object]) -> list[Object]:
    """Less the scripted greeting, and the customer's own calls and their results."""
    greeted = messages and messages[0].get("role") == "assistant" and not messages[0].get("tool_calls")
    return [
        message | {"tool_call_id": message.get("id")} if message.get("role") == "tool" else message
        for message in messages[1 if greeted else 0 :]
        if message.get("requestor") != "user"
        and not (message.get("role") == "user" and message.get("tool_calls"))
    ]

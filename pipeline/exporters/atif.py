"""A run as ATIF trajectories."""

import hashlib
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from tidegauge.pipeline.importers.exported_fields import other_fields
from tidegauge.tasks.record.episode import Episode, Turn, Usage


def write_atif(job: Path, episodes: Iterable[Episode], model: str | None) -> None:
    agent = {"name": "tidegauge", "version": version("tidegauge"), "model_name": model or None}
    for episode in episodes:
        _write_trial(job, episode, agent)


def _write_trial(job: Path, episode: Episode, agent: dict[str, Any]) -> None:
    """One folder in Harbor's layout. The hash keeps apart ids that are alike once made safe."""
    label = re.sub(r"[^A-Za-z0-9-]+", "_", episode.task_id).strip("_-")[:60] or "task"
    digest = hashlib.sha256(f"{episode.repeat} {episode.task_id}".encode()).hexdigest()[:16]
    trial = job / f"{label}__{digest}"
    (trial / "agent").mkdir(parents=True)
    _write_json(trial / "agent" / "trajectory.json", _atif(episode, trial.name, agent))
    verdict = None if episode.success is None else {"rewards": {"reward": float(episode.success)}}
    error = {"exception_type": "Error", "exception_message": episode.error or ""}
    result = {
        "task_name": episode.task_id,
        "trial_name": trial.name,
        "verifier_result": verdict,
        "exception_info": error if episode.ending == "error" else None,
    }
    _write_json(trial / "result.json", result)


def _atif(episode: Episode, session: str, agent: dict[str, Any]) -> dict[str, Any]:
    opening = {"step_id": 1, "source": "user", "message": episode.opening}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": session,
        "agent": agent,
        "steps": [opening, *(_atif_step(turn, number) for number, turn in enumerate(episode.turns, 2))],
        "final_metrics": _atif_metrics(episode.usage, "total_"),
        "extra": {"tidegauge": other_fields(episode, ["opening"])},
    }


def _atif_step(turn: Turn, number: int) -> dict[str, Any]:
    call, arguments = f"call_{number}", {"action": turn.whole_action or turn.action}
    step = {
        "step_id": number,
        "source": "agent",
        "message": turn.calls[-1].reply.text if turn.calls else turn.said,
        "tool_calls": [{"tool_call_id": call, "function_name": turn.kind or "act", "arguments": arguments}],
        "observation": {"results": [{"source_call_id": call, "content": turn.observation}]},
        "extra": {
            "tidegauge": other_fields(turn, ["observation"] + ([] if turn.whole_action else ["action"]))
        },
    }
    if turn.calls or turn.usage:
        step["metrics"] = _atif_metrics(turn.usage or Usage.total(each.usage for each in turn.calls))
    return step


def _atif_metrics(usage: Usage, prefix: str = "") -> dict[str, float]:
    names = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
    return {prefix + name: value for name in names if (value := getattr(usage, name)) is not None}


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")

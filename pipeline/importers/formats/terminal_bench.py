"""Terminal-Bench 1: a run's `results.json`, and the folders of its trials, which repeat their own entries."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tidegauge.pipeline.importers.contract import (
    Found,
    Log,
    Notice,
    Options,
    Stated,
    Trajectory,
    TrialFolder,
    Unreadable,
)
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.pipeline.importers.parsing.fields import at, count, identifier, objects, string
from tidegauge.pipeline.importers.parsing.files import beside, whole, within
from tidegauge.pipeline.importers.parsing.trials import joined, mentions, notices, own_log, tail
from tidegauge.pipeline.importers.parsing.usage import spent
from tidegauge.tasks.record.episode import Grading
from tidegauge.tasks.record.outcome_words import Stop

_TRIAL_NAME = re.compile(r".+\.\d+-of-\d+\..+")
_STOPS: dict[str | None, Stop] = {
    "agent_timeout": "max_seconds",
    "context_length_exceeded": "context_overflow",
    "output_length_exceeded": "max_tokens",
}
_SETTINGS = "tb.lock"
"""It is no log, though it has fields enough to pass for a table of steps."""
_NOTHING_WRONG = ("unset", "none")


def recognises(log: Log, options: Options) -> bool:
    is_results = mentions(log, "results", "task_id", "is_resolved", "failure_mode")
    return (is_results and log.name.endswith(".json")) or log.name == _SETTINGS


def read(log: Log, options: Options) -> Iterator[Found]:
    if log.name == _SETTINGS:
        return
    run = whole(log)
    entries = objects(at(run, "results"), "results")
    for position, entry in enumerate(entries, 1):
        with within(f"entry {position} of `results`"):
            yield _episode(entry, joined([]), beside(log, "run_metadata.json"))
    solved, unsolved = count(run.get("n_resolved")), count(run.get("n_unresolved"))
    if any(each.get("is_resolved") is None for each in entries):
        yield Notice(
            "Some trials have no result from their tests, as after `parse_error` or `test_timeout`. "
            "They count as failures, as they do in Terminal-Bench's own score."
        )
    yield Stated(solved=solved, episodes=None if solved is None or unsolved is None else solved + unsolved)


def holds_trial(folder: TrialFolder) -> bool:
    own = folder.file("results.json")
    if own is None:
        return bool(_TRIAL_NAME.fullmatch(folder.path.name))
    return mentions(own, "is_resolved", "failure_mode") and not mentions(own, "results")


def read_trial(folder: TrialFolder, options: Options) -> Iterator[Found]:
    if (entry := _entry(folder)) is None:
        yield Notice("The trial has no result, and Terminal-Bench does not count it. It is left out.")
        return
    logs = own_log(folder, "agent-logs")
    yield from notices(logs)
    episode = _episode(entry, joined(logs), folder.file("../../run_metadata.json"))
    episode.harness_output = tail(folder.file("panes/post-agent.txt"))
    if output := tail(folder.file("panes/post-test.txt")):
        episode.grading = replace(episode.grading or Grading(), output=output)
    # The run's file has the same entry, but none of this. A copy of the run may have only a part of it.
    episode.precedence = 1 + episode.has_turns + bool(episode.harness_output)
    yield episode


def _entry(folder: TrialFolder) -> Any:
    if own := folder.file("results.json"):
        return whole(own)
    run = folder.file("../../results.json")
    return _entries(run.path, run.path.stat().st_mtime_ns).get(folder.path.name) if run else None


@lru_cache(maxsize=2)
def _entries(run: Path, changed_at: int) -> dict[str, Any]:
    """Cached until the file changes, or a run of n trials would be read n times."""
    entries = objects(at(whole(LogFile(run, run)), "results") or [], "results")
    return {str(each.get("trial_name")): each for each in entries}


def _episode(entry: Any, played: Trajectory, metadata: Log | None) -> Trajectory:
    resolved, tests = at(entry, "is_resolved"), at(entry, "parser_results")
    if not isinstance(resolved, bool | None):
        raise Unreadable("`is_resolved` is not true, false or null")
    mode = None if entry.get("failure_mode") in _NOTHING_WRONG else string(entry.get("failure_mode"))
    model = string(at(metadata and metadata.json, "model_name"))
    prompt, completion = (entry.get(f"total_{side}_tokens") or None for side in ("input", "output"))
    passed = {name: outcome == "passed" for name, outcome in tests.items()} if isinstance(tests, dict) else {}
    return replace(
        played,
        task_id=(task_id := identifier(entry.get("task_id"), "task_id")),
        repeat=None,
        task_kind=None,
        opening=string(entry.get("instruction")) or played.opening,
        # A trial whose tests gave no result is unresolved in every published score.
        success=bool(resolved),
        stop=_STOPS.get(mode) or played.stop,
        exit_status=mode or played.exit_status,
        grading=Grading(target_tests=passed) if passed else None,
        usage=played.usage if played.usage.tokens else spent([], prompt=prompt, completion=completion),
        model=model or played.model,
        run=None,
        attempt_id=repr([task_id, *map(entry.get, ("trial_name", "trial_started_at"))]),
        precedence=0,
    )

"""Which runs met the same tasks. Only those can be ranked, or drawn in one panel."""

import re
from collections.abc import Sequence

from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.naming.labels import as_typed, told_apart
from tidegauge.pipeline.analysis.run_result import RunResult

_SERIAL = re.compile(r"[A-Za-z]{0,8}[-_ ]?\d+")


def by_task_set(runs: Sequence[RunResult]) -> dict[str, list[RunResult]]:
    return grouped(runs, lambda run: run.task_set)


def name_task_sets(runs: Sequence[RunResult]) -> list[str]:
    """For each run, a name that it shares with the runs that met its tasks."""
    groups: list[list[RunResult]] = []
    # Largest first, so that two halves of a benchmark both join the run that played all of it.
    for run in sorted(runs, key=lambda run: -len(run.planned)):
        if group := next((group for group in groups if same_tasks(group[0], run)), None):
            group.append(run)
        else:
            groups.append([run])
    groups.sort(key=lambda group: min(map(runs.index, group)))
    names = [_name(group[0], [each[0] for each in groups]) for group in groups]
    named = {run: name for group, name in zip(groups, told_apart(names), strict=True) for run in group}
    return [named[run] for run in runs]


def same_tasks(a: RunResult, b: RunResult) -> bool:
    """At least half of the smaller run's tasks are the other's too, and no id names two different tasks."""
    if a.definition.choices["task"] != b.definition.choices["task"]:
        return False
    ours, theirs = ({each.task_id: each.task_hash for each in run.planned[::-1]} for run in (a, b))
    shared = ours.keys() & theirs.keys()
    if any(ours[task] and theirs[task] and ours[task] != theirs[task] for task in shared):
        return False
    # Logs have no hash of their tasks, and any two benchmarks may number theirs 1, 2, 3.
    guessed = a.definition.imported and a.definition.choices["task"] == "imported"
    if guessed and _format(a) != _format(b) and all(map(_SERIAL.fullmatch, shared)):
        return False
    return 2 * len(shared) >= min(len(ours), len(theirs))


def _name(run: RunResult, firsts: Sequence[RunResult]) -> str:
    typed = run.definition.choices["task"]
    namesakes = [other for other in firsts if other.definition.choices["task"] == typed]
    if len(namesakes) == 1:
        return typed
    if run.definition.imported:
        domains = {each.task_id.rpartition("/")[0] for each in run.scores}
        return (len(domains) == 1 and domains.pop()) or f"the tasks of {run.label}"
    keys = [key for key in run.columns if key.startswith("task.")]
    differing = [key for key in keys if any(other.columns[key] != run.columns[key] for other in namesakes)]
    return ", ".join([typed, *(f"{key}={as_typed(run.columns[key])}" for key in differing)])


def _format(run: RunResult) -> str:
    return run.definition.choices["controller"]

"""Which run stands in which row and column, and under which name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from tidegauge.pipeline.analysis.comparisons.selection import keys_of, narrowed, setting_of
from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.differences import paired
from tidegauge.pipeline.analysis.naming.task_sets import by_task_set
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.names import agent_of
from tidegauge.tasks.common.errors import UserError

Naming = Sequence[Sequence[str]]
"""Pairs of a name and the settings of the runs that take it. A name may come several times."""

_FOLDERS_OF_ANY_RUN = ("logs", "trajs", "trajectories")


@dataclass(frozen=True)
class Arrangement:
    runs: list[RunResult]
    """Row after row. Each has its row's name as its `label`, and its column's as its `task_set`."""
    task_sets: list[str]

    @property
    def columns(self) -> dict[str, list[RunResult]]:
        groups = by_task_set(self.runs)
        return {name: groups[name] for name in self.task_sets}


def arrange(runs: list[RunResult], models: Naming, task_sets: Naming) -> Arrangement:
    rows = _named(runs, models, "--model") or _shortened({run: agent_of(run, runs) for run in runs})
    columns = _named(runs, task_sets, "--task-set") or {run: run.task_set for run in runs}
    cells = grouped((run for run in rows if run in columns), lambda run: (rows[run], columns[run]))
    if not cells:
        raise UserError("No run is picked both by a --model and by a --task-set.")
    for (row, column), sharing in cells.items():
        if len(sharing) > 1:
            raise UserError(
                f"{len(sharing)} runs would share the cell of “{row}” on “{column}”. They differ in "
                f"{_differences(sharing)}. Keep one with --where KEY=VALUE, or give each its own "
                "--model NAME KEY=VALUE or --task-set NAME KEY=VALUE."
            )
    order = [*dict.fromkeys(rows.values())]
    placed = [
        replace(run, label=row, task_set=column, columns={"model": row})
        for (row, column), [run] in sorted(cells.items(), key=lambda cell: order.index(cell[0][0]))
    ]
    filled = {column for _, column in cells}
    arrangement = Arrangement(placed, [name for name in dict.fromkeys(columns.values()) if name in filled])
    _check_tasks(arrangement)
    return arrangement


def _named(runs: list[RunResult], naming: Naming, flag: str) -> dict[RunResult, str]:
    names: dict[RunResult, str] = {}
    for name, settings in naming:
        if not name.strip() or "=" not in settings:
            raise UserError(f"{flag} takes a name and then KEY=VALUE, not “{name}” and “{settings}”.")
        for run in narrowed(runs, [settings], "these sweeps"):
            if names.setdefault(run, name) != name:
                raise UserError(
                    f"The run “{run.label}” is picked by {flag} “{names[run]}” and by {flag} “{name}”. "
                    "Narrow one of them: a comma joins settings."
                )
    return names


def _shortened(names: dict[RunResult, str]) -> dict[RunResult, str]:
    """Imported runs keep the fewest last folders of their paths that tell them apart."""
    for depth in range(1, max((name.count("/") for name in names.values()), default=0) + 1):
        short = {run: _last_folders(run, name, depth) for run, name in names.items()}
        if len({*short.values()}) == len({*names.values()}):
            return short
    return names


def _last_folders(run: RunResult, name: str, depth: int) -> str:
    place, comma, rest = name.partition(", ")
    if not (run.definition.imported and place in run.definition.config["path"]):
        return name
    folders = [folder for folder in place.split("/") if folder not in _FOLDERS_OF_ANY_RUN]
    return ("/".join(folders[-depth:]) or place) + comma + rest


def _differences(runs: Sequence[RunResult]) -> str:
    keys = dict.fromkeys(key for run in runs for key in keys_of(run) if key != "logs")
    values = {key: [*dict.fromkeys(setting_of(run, key) or "unset" for run in runs)] for key in keys}
    differing = [f"{key} ({', '.join(each)})" for key, each in values.items() if len(each) > 1]
    return "; ".join(differing) or f"their folders alone ({', '.join(str(run.folder) for run in runs)})"


def _check_tasks(arrangement: Arrangement) -> None:
    for name, runs in arrangement.columns.items():
        for a, b in combinations(runs, 2):
            try:
                problem = "" if paired(a.planned, b.planned) else "They have no task in common."
            except UserError as error:
                problem = str(error)
            if problem:
                raise UserError(
                    f"“{a.label}” and “{b.label}” cannot share the column “{name}”. {problem} "
                    "A --task-set for each keeps them apart."
                )

"""From cells to the runs of a launch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tidegauge.controllers.prompt import load_prompt
from tidegauge.pipeline.planning.cell import Cell
from tidegauge.pipeline.planning.identity import identify
from tidegauge.pipeline.planning.planner import PlannedRun, Planner
from tidegauge.pipeline.planning.settings import SweepOptions, split
from tidegauge.pipeline.planning.spec import Fork
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.seeds import digest


@dataclass
class Plan:
    options: SweepOptions
    runs: list[PlannedRun]
    models: dict[str, Any]
    """Each model, built, by its identity."""
    interactive: bool
    notices: list[str]


def plan(cells: Sequence[Cell], fork: Fork | None = None) -> Plan:
    load_prompt.cache_clear()
    options = _sweep_options(cells)
    planner = Planner(options)
    runs = _distinct([planner.run(cell, fork) for cell in cells])
    if planner.interactive or planner.in_process:
        options.n_jobs, options.scheduler = 1, None
    if planner.interactive:
        options.concurrency = 1
    return Plan(options, runs, planner.models, planner.interactive, list(dict.fromkeys(planner.notices)))


def _sweep_options(cells: Sequence[Cell]) -> SweepOptions:
    options, _ = split(SweepOptions, cells[0].config)
    for key, value in asdict(options).items():
        if any(cell.config[key] != value for cell in cells):
            raise UserError(f"{key} holds for the whole sweep, so it cannot differ between cells.")
    return options


def _distinct(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Cells that mean the same become one run.

    How many tasks and repeats a run has is no part of its identity, so that it can be extended. Where one
    launch sweeps over just that, the user wants a row for each, and it has to tell the runs apart.
    """
    extents: defaultdict[str, dict[str, PlannedRun]] = defaultdict(dict)
    for run in runs:
        extent = digest([task.id for task in run.tasks], run.repeats)
        extents[run.definition.identity].setdefault(extent, run)
    for alike in extents.values():
        by_tasks = len({digest([task.id for task in run.tasks]) for run in alike.values()}) > 1
        by_repeats = len({run.repeats for run in alike.values()}) > 1
        for run in alike.values() if len(alike) > 1 else ():
            mark = by_tasks and [task.id for task in run.tasks], by_repeats and run.repeats
            own = run.definition
            own.identity, own.memory_arms, own.unhinted = identify(run.spec, run.parts, mark)
    return [run for alike in extents.values() for run in alike.values()]

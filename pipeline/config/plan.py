"""From cells to the runs of a launch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from random import Random

from tidegauge.controllers.own_loop import OwnLoop
from tidegauge.controllers.prompt import load_prompt
from tidegauge.pipeline.config.identity import identify
from tidegauge.pipeline.config.planner import Planner
from tidegauge.pipeline.spec.cell import Cell
from tidegauge.pipeline.spec.plan import Plan, PlannedRun
from tidegauge.pipeline.spec.run import Fork, Looks
from tidegauge.pipeline.spec.settings import SweepOptions, split
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.seeds import derive_seed, digest


def make_plan(cells: Sequence[Cell], fork: Fork | None = None) -> Plan:
    load_prompt.cache_clear()
    plan = Plan(_sweep_options(cells))
    planner = Planner(plan)
    plan.runs = _distinct([planner.run(cell, fork) for cell in cells])
    if fork:
        _check_fork(plan, fork)
    if plan.options.looks:
        _plan_looks(plan, plan.options.looks)
    return plan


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


def _check_fork(plan: Plan, fork: Fork) -> None:
    if len(plan.runs) < 2:
        raise UserError("Name what to change, such as remedy=loop_breaker, memory=none or model=b.")
    for run in plan.runs:
        if isinstance(run.parts["controller"], OwnLoop):
            raise UserError(
                "An agent that owns its loop cannot be started in mid-episode, so it cannot fork."
            )
        if run.spec.budget.max_turns <= max(map(len, fork.turns.values())):
            raise UserError(f"max_turns={run.spec.budget.max_turns} leaves no turn after the fork.")
        for task in run.tasks:
            if fork.task_hashes.get(task.id, task.hash) != task.hash:
                raise UserError(f"The task {task.id} is no longer the one that was played.")
    plan.notices.append(f"Forking {fork.description}.")


def _plan_looks(plan: Plan, count: int) -> None:
    """Tasks count in an order that is drawn beforehand: files are sorted, and quick episodes end first."""
    if len(plan.runs) != 2:
        raise UserError(f"looks compares two runs, such as -m model=a,b, but this grid has {len(plan.runs)}.")
    a, b = plan.runs
    if {task.id: task.hash for task in a.tasks} != {task.id: task.hash for task in b.tasks}:
        raise UserError("looks needs both runs to play the same tasks.")
    if a.spec.growth or b.spec.growth:
        raise UserError("looks cannot go with max_turns=auto, which looks at the results by itself.")
    if len(a.tasks) < count:
        raise UserError(f"looks={count} needs at least {count} tasks, and there are {len(a.tasks)}.")
    tasks = sorted(a.tasks, key=lambda task: task.id)
    Random(derive_seed(a.spec.seed, "looks")).shuffle(tasks)
    order = digest([task.id for task in tasks], a.repeats, b.repeats)
    for run, partner in ((a, b), (b, a)):
        run.tasks = tasks
        run.looks = Looks(
            partner=partner.definition.identity,
            metric=plan.options.looks_on,
            count=count,
            tasks=len(tasks),
            order=order,
            reached=count if plan.options.dry_run else 1,
        )

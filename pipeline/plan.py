"""From cells to runs: everything is checked here, before anything is played or written."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.controllers.prompt import load_prompt
from tidegauge.pipeline.components import Node, blaming, build, essence
from tidegauge.pipeline.grid import Cell
from tidegauge.pipeline.naming import flattened
from tidegauge.pipeline.rig import Rig
from tidegauge.pipeline.settings import (
    Budget,
    ModelOptions,
    Sampling,
    SweepOptions,
    TaskOptions,
    refuse,
    split,
)
from tidegauge.pipeline.spec import GROUPS, ROLES, Definition, ModelSpec, RunSpec
from tidegauge.tasks.awaiting import run_to_end
from tidegauge.tasks.contract import Task, TaskSet
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Ending
from tidegauge.tasks.seeds import digest

_SWEEP_WIDE = {each.name for each in fields(SweepOptions)}


@dataclass
class PlannedRun:
    spec: RunSpec
    definition: Definition
    tasks: Sequence[Task]
    repeats: int
    calls_per_turn: int
    source_ids: Collection[str] | None
    """Every id in the task set, played or not. None where tasks are drawn, and so cannot be taken away."""

    @property
    def episodes(self) -> list[tuple[str, int]]:
        return [(task.id, repeat) for task in self.tasks for repeat in range(self.repeats)]

    def lacking(self, endings: Mapping[tuple[str, int], Ending]) -> list[tuple[Task, int]]:
        """The episodes to play, given how the stored ones ended. Errors are tried again, last."""
        episodes = [(task, repeat) for task in self.tasks for repeat in range(self.repeats)]
        unplayed = [(task, n) for task, n in episodes if (task.id, n) not in endings]
        return unplayed + [(task, n) for task, n in episodes if endings.get((task.id, n)) == "error"]


@dataclass
class Plan:
    options: SweepOptions
    runs: list[PlannedRun]
    models: dict[str, Any]
    """Each model, built, by its identity."""
    interactive: bool
    notices: list[str]


def plan(cells: Sequence[Cell]) -> Plan:
    load_prompt.cache_clear()
    options = _sweep_options(cells)
    planner = _Planner(options)
    runs = _distinct([planner.run(cell) for cell in cells])
    if planner.interactive or planner.in_process:
        options.n_jobs = 1
    if planner.interactive:
        options.concurrency = 1
    return Plan(options, runs, planner.models, planner.interactive, list(dict.fromkeys(planner.notices)))


def _sweep_options(cells: Sequence[Cell]) -> SweepOptions:
    options, _ = split(SweepOptions, cells[0].config)
    for key, value in asdict(options).items():
        if any(cell.config[key] != value for cell in cells):
            raise UserError(f"{key} holds for the whole sweep, so it cannot differ between cells.")
    return options


class _Planner:
    """Checks cells one by one, and builds each distinct task set and model once."""

    def __init__(self, options: SweepOptions) -> None:
        self.options = options
        self.interactive = self.in_process = False
        self.notices: list[str] = []
        self.models: dict[str, Any] = {}
        self._tasks: dict[str, tuple[TaskSet, Sequence[Task]]] = {}

    def run(self, cell: Cell) -> PlannedRun:
        nodes = {group: cell.config.get(group) or {} for group in GROUPS}
        task_options, task_node = split(TaskOptions, nodes["task"], "task")
        config = dict(cell.config)
        if config["max_turns"] is None:
            config["max_turns"] = task_options.horizon
        budget, rest = split(Budget, config)
        sampling, rest = split(Sampling, rest)
        _, rest = split(SweepOptions, rest)
        refuse({key: value for key, value in rest.items() if key not in (*GROUPS, *ROLES)})
        refuse(nodes["remedy"], "remedy.")

        task_set, listed = self._list_tasks(task_node)
        drawn = "count" in task_node and not task_node.get("path")
        tasks = _select(listed, task_options)
        _offering(build(nodes["memory"], "memory"), "memory", "recall")
        controller = _offering(build(nodes["controller"], "controller"), "controller", "decide")
        self.interactive |= getattr(controller, "interactive", False)
        # What a notebook or a script defines cannot be imported by a worker.
        self.in_process |= any(str(value).startswith("__main__.") for _, value in flattened(config))
        roles = [role for role in ROLES if getattr(controller, f"uses_{role}", False)]
        models = {role: self._model(cell, role) for role in roles}
        spec = RunSpec(
            task=task_node,
            termination=task_options.termination,
            models=models,
            controller=nodes["controller"],
            baseline=getattr(controller, "baseline", False),
            memory=nodes["memory"],
            budget=budget,
            seed=sampling.seed,
        )
        for role, model in models.items():
            if model.options.input_price is None and (budget.max_cost or self.options.max_sweep_cost):
                raise UserError(
                    f"A cost cap needs {role}.input_price and {role}.output_price for {model.name}."
                )
        with blaming(f"task '{tasks[0].id}'"):
            run_to_end(Rig(spec, task_set).rehearse(tasks[0]))
        if advice := getattr(task_set, "advice", lambda *_: None)(tasks, budget.max_turns):
            self.notices.append(advice)
        calls_per_turn = getattr(controller, "calls_per_turn", 1) if models else 0
        definition = _define(cell, config, spec, controller, task_set)
        source_ids = None if drawn else {task.id for task in listed}
        return PlannedRun(spec, definition, tasks, sampling.repeats, calls_per_turn, source_ids)

    def _list_tasks(self, node: Node) -> tuple[TaskSet, Sequence[Task]]:
        if (key := digest(node)) not in self._tasks:
            task_set = _offering(build(node, "task"), "task", "tasks", "environment")
            with blaming("task"):
                tasks = list(task_set.tasks())
                ids = Counter(task.id for task in tasks)
                digest(tasks)  # fails on what is not plain data
                getattr(task_set, "check", lambda: None)()
            self._tasks[key] = task_set, tasks
            if not tasks:
                raise UserError("The task set holds no task.")
            for task_id, count in ids.items():
                if count > 1 or not isinstance(task_id, str):
                    raise UserError(f"Each task needs a string of its own as its id, unlike {task_id!r}.")
        return self._tasks[key]

    def _model(self, cell: Cell, role: str) -> ModelSpec:
        options, node = split(ModelOptions, cell.config.get(role) or {}, role)
        if not node:
            raise UserError(f"This controller needs a {role}: add {role}=PRESET or {role}=PROVIDER/ID.")
        model = _offering(build(node, role), role, "complete")
        with blaming(role):
            getattr(model, "check", lambda: None)()
        secrets = Secrets(node)
        label = None if options.label is None else secrets.hide_in_setting(str(options.label))
        spec = ModelSpec(
            name=label or cell.choices[role],
            identity=digest(
                secrets.hide_in_config(essence(node)), label, getattr(model, "fingerprint", None)
            ),
            node=node,
            options=options,
            address=getattr(model, "address", None),
        )
        first = self.models.setdefault(spec.identity, model)
        if getattr(first, "headers", None) != getattr(model, "headers", None):
            raise UserError(
                f"Cells of {spec.name} differ in their headers. Give each a model.label of its own."
            )
        known = getattr(first, "address", None)
        if known != spec.address:
            raise UserError(
                f"{spec.name} is at both {known} and {spec.address}. Give each address a model.label of its "
                "own, as with 'model.label=${model.base_url}'."
            )
        return spec


def _offering(part: Any, group: str, *methods: str) -> Any:
    if lacking := [method for method in methods if not callable(getattr(part, method, None))]:
        raise UserError(
            f"{group}._target_ builds a {type(part).__name__}, which has no method {lacking[0]}()."
        )
    return part


def _select(tasks: Sequence[Task], options: TaskOptions) -> Sequence[Task]:
    if options.ids is not None:
        wanted = set(map(str, options.ids if isinstance(options.ids, list) else [options.ids]))
        if unknown := sorted(wanted - {task.id for task in tasks}):
            examples = ", ".join(task.id for task in tasks[:3])
            raise UserError(f"task.ids: no task '{unknown[0]}'. The first ids here are: {examples}.")
        tasks = [task for task in tasks if task.id in wanted]
    return tasks[: options.limit]


def _define(cell: Cell, config: Node, spec: RunSpec, controller: object, task_set: object) -> Definition:
    models = spec.models
    prices = [(model.options.input_price, model.options.output_price) for model in models.values()]
    arms = digest(
        essence(spec.task),
        spec.termination,
        {role: model.identity for role, model in models.items()},
        prices if spec.budget.max_cost else None,
        essence(spec.controller),
        getattr(controller, "fingerprint", None),
        {key: value for key, value in vars(spec.budget).items() if value is not None},
        spec.seed,
    )
    return Definition(
        identity=digest(arms, prices, None if spec.baseline else essence(spec.memory)),
        memory_arms=arms,
        choices=cell.choices | {role: models[role].name if role in models else "" for role in ROLES},
        typed=[key for key in cell.typed if key.partition(".")[0] not in _SWEEP_WIDE],
        swept=cell.swept,
        baseline=spec.baseline,
        observability=getattr(task_set, "observability", None),
        config=Secrets(config).hide_in_config(config | {role: None for role in ROLES if role not in models}),
    )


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
            run.definition.identity = digest(run.definition.identity, mark)
            run.definition.memory_arms = digest(run.definition.memory_arms, mark)
    return [run for alike in extents.values() for run in alike.values()]

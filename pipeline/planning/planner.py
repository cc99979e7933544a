"""Checking one cell: every part is built, and one episode set up, before anything is played or written."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.planning.cell import Cell
from tidegauge.pipeline.planning.components import Node, blaming, build, essence
from tidegauge.pipeline.planning.identity import identify
from tidegauge.pipeline.planning.keys import GROUPS, ROLES, flattened
from tidegauge.pipeline.planning.settings import (
    Budget,
    Growth,
    ModelOptions,
    Sampling,
    SweepOptions,
    TaskOptions,
    refuse,
    split,
)
from tidegauge.pipeline.planning.spec import Definition, Fork, ModelSpec, RunSpec
from tidegauge.pipeline.playing.rig import Rig
from tidegauge.tasks.awaiting import run_to_end
from tidegauge.tasks.contract import Task, TaskSet
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Ending
from tidegauge.tasks.seeds import digest

SWEEP_WIDE = {each.name for each in fields(SweepOptions)}


@dataclass
class PlannedRun:
    spec: RunSpec
    definition: Definition
    parts: dict[str, Any]
    """The controller, memory and remedies, built."""
    tasks: Sequence[Task]
    repeats: int
    source_ids: Collection[str] | None
    """Every id in the task set, played or not. None where tasks are drawn, and so cannot be taken away."""

    @property
    def episodes(self) -> list[tuple[str, int]]:
        every = ((task.id, repeat) for task in self.tasks for repeat in range(self.repeats))
        return [key for key in every if not self.spec.fork or key in self.spec.fork.turns]

    @property
    def most_calls(self) -> int:
        """In one episode."""
        each_turn = sum(
            getattr(part, "calls_per_turn", name == "controller") for name, part in self.parts.items()
        )
        turns = self.spec.growth.cap if self.spec.growth else self.spec.budget.max_turns
        return int(turns or 0) * each_turn if self.spec.models else 0

    def lacking(self, endings: Mapping[tuple[str, int], Ending]) -> list[tuple[Task, int]]:
        """The episodes to play, given how the stored ones ended. Errors are tried again, last."""
        tasks = {task.id: task for task in self.tasks}
        keys = [key for key in self.episodes if endings.get(key, "error") == "error"]
        return [(tasks[task_id], repeat) for task_id, repeat in sorted(keys, key=endings.__contains__)]


class Planner:
    """Builds each distinct task set and model once."""

    def __init__(self, options: SweepOptions) -> None:
        self.options = options
        self.interactive = self.in_process = False
        self.notices: list[str] = []
        self.models: dict[str, Any] = {}
        self._tasks: dict[str, tuple[TaskSet, Sequence[Task]]] = {}

    def run(self, cell: Cell, fork: Fork | None = None) -> PlannedRun:
        nodes = {group: cell.config.get(group) or {} for group in GROUPS}
        task_options, task_node = split(TaskOptions, nodes["task"], "task")
        growth = _growth(cell.config, task_options.horizon)
        horizon = growth.start if growth else cell.config["max_turns"]
        config = cell.config | {"max_turns": task_options.horizon if horizon is None else horizon}
        budget, rest = split(Budget, config)
        sampling, rest = split(Sampling, rest)
        refuse(
            {key: value for key, value in rest.items() if key not in {*GROUPS, *ROLES, *SWEEP_WIDE, "auto"}}
        )

        task_set, listed = self._list_tasks(task_node)
        tasks = _select(listed, task_options)
        remedies = _remedies(nodes["remedy"])
        parts = {
            "controller": _built(nodes["controller"], "controller", "decide"),
            "memory": _built(nodes["memory"], "memory", "recall"),
            **{f"remedy.{name}": _built(node, f"remedy.{name}", "advise") for name, node in remedies.items()},
        }
        roles = [
            role for role in ROLES if any(getattr(part, f"uses_{role}", False) for part in parts.values())
        ]
        spec = RunSpec(
            task=task_node,
            termination=task_options.termination,
            models={role: self._model(cell, role, budget) for role in roles},
            controller=nodes["controller"],
            baseline=getattr(parts["controller"], "baseline", False) and not roles,
            memory=nodes["memory"],
            remedies=remedies,
            budget=budget,
            growth=growth,
            seed=sampling.seed,
            fork=fork,
        )
        with blaming(f"task '{tasks[0].id}'"):
            run_to_end(Rig(spec, task_set).rehearse(tasks[0]))
        self._look_ahead(spec, parts, task_set, tasks)
        self.interactive |= getattr(parts["controller"], "interactive", False)
        # What a notebook or a script defines cannot be imported by a worker.
        self.in_process |= any(str(value).startswith("__main__.") for _, value in flattened(config))

        drawn = "count" in task_node and not task_node.get("path")
        source_ids = None if drawn else {task.id for task in listed}
        definition = _define(cell, config, spec, parts, task_set)
        return PlannedRun(spec, definition, parts, tasks, sampling.repeats, source_ids)

    def _look_ahead(
        self, spec: RunSpec, parts: Mapping[str, object], task_set: object, tasks: Sequence[Task]
    ) -> None:
        """What one rehearsed episode does not show."""
        if advice := getattr(task_set, "advice", lambda *_: None)(tasks, spec.budget.max_turns):
            self.notices.append(advice)
        if spec.growth and not (spec.models or spec.baseline):
            self.notices.append(
                "This controller's own calls are not journaled, so each stage of max_turns=auto plays the "
                "unfinished episodes again from their first turn."
            )
        if not spec.baseline and any(
            "expert_action" in getattr(part, "needs", ()) for part in parts.values()
        ):
            for task in tasks:
                if not getattr(task_set, "has_expert", bool)(task):
                    raise UserError(f"The task {task.id} has no solution to take hints from.")

    def _list_tasks(self, node: Node) -> tuple[TaskSet, Sequence[Task]]:
        if (key := digest(node)) not in self._tasks:
            task_set = _built(node, "task", "tasks", "environment")
            with blaming("task"):
                tasks = list(task_set.tasks())
                ids = Counter(task.id for task in tasks)
                digest(tasks)  # fails on what is not plain data
                getattr(task_set, "check", lambda: None)()
            if not tasks:
                raise UserError("The task set holds no task.")
            for task_id, count in ids.items():
                if count > 1 or not isinstance(task_id, str):
                    raise UserError(f"Each task needs a string of its own as its id, unlike {task_id!r}.")
            self._tasks[key] = task_set, tasks
        return self._tasks[key]

    def _model(self, cell: Cell, role: str, budget: Budget) -> ModelSpec:
        options, node = split(ModelOptions, cell.config.get(role) or {}, role)
        if not node:
            raise UserError(f"This controller needs a {role}: add {role}=PRESET or {role}=PROVIDER/ID.")
        model = _built(node, role, "complete")
        with blaming(role):
            getattr(model, "check", lambda: None)()
        secrets = Secrets(node)
        label = None if options.label is None else secrets.hide_in_setting(str(options.label))
        name, address = label or cell.choices[role], getattr(model, "address", None)
        identity = digest(secrets.hide_in_config(essence(node)), label, getattr(model, "fingerprint", None))

        first = self.models.setdefault(identity, model)
        if getattr(first, "headers", None) != getattr(model, "headers", None):
            raise UserError(f"Cells of {name} differ in their headers. Give each a model.label of its own.")
        if (known := getattr(first, "address", None)) != address:
            raise UserError(
                f"{name} is at both {known} and {address}. Give each address a model.label of its own, "
                "as with 'model.label=${model.base_url}'."
            )
        if options.input_price is None and (budget.max_cost or self.options.max_sweep_cost):
            raise UserError(f"A cost cap needs {role}.input_price and {role}.output_price for {name}.")
        return ModelSpec(name=name, identity=identity, node=node, options=options, address=address)


def _built(node: Node, group: str, *methods: str) -> Any:
    part = build(node, group)
    if lacking := [method for method in methods if not callable(getattr(part, method, None))]:
        raise UserError(
            f"{group}._target_ builds a {type(part).__name__}, which has no method {lacking[0]}()."
        )
    return part


def _growth(config: Node, horizon: int) -> Growth | None:
    growth, unknown = split(Growth, config["auto"], "auto")
    refuse(unknown, "auto.")
    if config["max_turns"] != "auto":
        return None
    if config["controller"].get("show_budget"):
        raise UserError(
            "max_turns=auto cannot go with controller.show_budget, which would state a false budget."
        )
    growth.start = growth.start or min(horizon, growth.cap or horizon)
    growth.cap = growth.cap or 4 * growth.start
    if growth.cap < growth.start:
        raise UserError(f"auto.cap ({growth.cap}) should not be below auto.start ({growth.start}).")
    return growth


def _remedies(node: Node) -> dict[str, Node]:
    """Each remedy stands under its own name, so that several can be combined. A lone one need not."""
    if "_target_" in node:
        return {"own": node}
    refuse({name: each for name, each in node.items() if not isinstance(each, dict)}, "remedy.")
    return node


def _select(tasks: Sequence[Task], options: TaskOptions) -> Sequence[Task]:
    if options.ids is not None:
        wanted = set(map(str, options.ids if isinstance(options.ids, list) else [options.ids]))
        if unknown := sorted(wanted - {task.id for task in tasks}):
            examples = ", ".join(task.id for task in tasks[:3])
            raise UserError(f"task.ids: no task '{unknown[0]}'. The first ids here are: {examples}.")
        tasks = [task for task in tasks if task.id in wanted]
    return tasks[: options.limit]


def _define(
    cell: Cell, config: Node, spec: RunSpec, parts: Mapping[str, object], task_set: object
) -> Definition:
    secrets = Secrets([config, *(config[role] for role in ROLES)])
    identity = identify(spec, parts)
    return Definition(
        identity=identity.run,
        memory_arms=identity.memory_arms,
        unhinted=identity.unhinted,
        choices=cell.choices
        | {role: spec.models[role].name if role in spec.models else "" for role in ROLES},
        typed=[key for key in cell.typed if key.partition(".")[0] not in SWEEP_WIDE],
        swept=cell.swept,
        arguments=[secrets.hide_in_argument(argument) for argument in cell.arguments],
        baseline=spec.baseline,
        exploratory=spec.growth is not None,
        forked=spec.fork.description if spec.fork else None,
        observability=getattr(task_set, "observability", None),
        config=secrets.hide_in_config(config | {role: None for role in ROLES if role not in spec.models}),
    )

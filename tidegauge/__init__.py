"""Judge LLM agents over many turns. These names are the whole public API: see docs/reference/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AsyncSession",
    "ContextOverflow",
    "ContractError",
    "Controller",
    "CustomMetric",
    "Decision",
    "Environment",
    "Episode",
    "Exchange",
    "Memory",
    "Message",
    "Model",
    "ModelFailure",
    "Refused",
    "Remedy",
    "Reply",
    "Request",
    "Scene",
    "Session",
    "SimulatedUser",
    "Step",
    "Sweep",
    "Task",
    "TaskSet",
    "Tool",
    "ToolCall",
    "TransientFailure",
    "UserError",
    "check_environment",
    "load",
    "read_tasks",
    "run",
]

if TYPE_CHECKING:
    from tidegauge.controllers.contract import Controller, Decision, Exchange, Memory, Remedy, Scene
    from tidegauge.controllers.models.contract import (
        ContextOverflow,
        Model,
        ModelFailure,
        Request,
        TransientFailure,
    )
    from tidegauge.controllers.own_loop import AsyncSession, Session
    from tidegauge.pipeline.api import Sweep, load, run
    from tidegauge.pipeline.spec.custom_metric import CustomMetric
    from tidegauge.tasks.checking import check_environment
    from tidegauge.tasks.contract import ContractError, Environment, Refused, Step, Task, TaskSet, Tool
    from tidegauge.tasks.errors import UserError
    from tidegauge.tasks.message import Message, ToolCall
    from tidegauge.tasks.record import Episode, Reply
    from tidegauge.tasks.simulated_user import SimulatedUser
    from tidegauge.tasks.tables.task_table import read_tasks
else:
    # Every command passes through here, --help too, so the names are imported at their first use.
    _HOMES = {
        "controllers.contract": "Controller Decision Exchange Memory Remedy Scene",
        "controllers.models.contract": "ContextOverflow Model ModelFailure Request TransientFailure",
        "controllers.own_loop": "AsyncSession Session",
        "pipeline.api": "Sweep load run",
        "pipeline.spec.custom_metric": "CustomMetric",
        "tasks.checking": "check_environment",
        "tasks.contract": "ContractError Environment Refused Step Task TaskSet Tool",
        "tasks.errors": "UserError",
        "tasks.record": "Episode Reply",
        "tasks.message": "Message ToolCall",
        "tasks.simulated_user": "SimulatedUser",
        "tasks.tables.task_table": "read_tasks",
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"tidegauge.{home}"), name))
        raise AttributeError(f"module 'tidegauge' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

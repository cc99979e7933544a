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
    from tidegauge.controllers.functions.agent_function import AsyncSession, Session
    from tidegauge.controllers.models.contract import (
        ContextOverflow,
        Model,
        ModelFailure,
        Request,
        TransientFailure,
    )
    from tidegauge.pipeline.api import Sweep, load, run
    from tidegauge.pipeline.spec.custom_metric import CustomMetric
    from tidegauge.tasks.common.errors import UserError
    from tidegauge.tasks.contract import ContractError, Environment, Refused, Step, Task, TaskSet, Tool
    from tidegauge.tasks.custom.checking import check_environment
    from tidegauge.tasks.custom.simulated_user import SimulatedUser
    from tidegauge.tasks.custom.tables.task_table import read_tasks
    from tidegauge.tasks.record.episode import Episode, Reply
    from tidegauge.tasks.record.message import Message, ToolCall
else:
    # Every command passes through here, --help too, so the names are imported at their first use.
    _HOMES = {
        "controllers.contract": "Controller Decision Exchange Memory Remedy Scene",
        "controllers.models.contract": "ContextOverflow Model ModelFailure Request TransientFailure",
        "controllers.functions.agent_function": "AsyncSession Session",
        "pipeline.api": "Sweep load run",
        "pipeline.spec.custom_metric": "CustomMetric",
        "tasks.custom.checking": "check_environment",
        "tasks.contract": "ContractError Environment Refused Step Task TaskSet Tool",
        "tasks.common.errors": "UserError",
        "tasks.record.episode": "Episode Reply",
        "tasks.record.message": "Message ToolCall",
        "tasks.custom.simulated_user": "SimulatedUser",
        "tasks.custom.tables.task_table": "read_tasks",
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"tidegauge.{home}"), name))
        raise AttributeError(f"module 'tidegauge' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

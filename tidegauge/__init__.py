"""Judge LLM agents over many turns. These names are the whole public API: see docs/reference/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AsyncSession",
    "ContextOverflow",
    "ContractError",
    "Controller",
    "Decision",
    "Environment",
    "Exchange",
    "Memory",
    "Message",
    "Model",
    "ModelFailure",
    "Remedy",
    "Reply",
    "Request",
    "Scene",
    "Session",
    "Step",
    "Sweep",
    "Task",
    "TaskSet",
    "TransientFailure",
    "UserError",
    "check_environment",
    "load",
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
    from tidegauge.tasks.checking import check_environment
    from tidegauge.tasks.contract import ContractError, Environment, Step, Task, TaskSet
    from tidegauge.tasks.errors import UserError
    from tidegauge.tasks.record import Reply
    from tidegauge.tasks.transcript import Message
else:
    # Every command passes through here, --help too, so the names are imported at their first use.
    _HOMES = {
        "controllers.contract": "Controller Decision Exchange Memory Remedy Scene",
        "controllers.models.contract": "ContextOverflow Model ModelFailure Request TransientFailure",
        "controllers.own_loop": "AsyncSession Session",
        "pipeline.api": "Sweep load run",
        "tasks.checking": "check_environment",
        "tasks.contract": "ContractError Environment Step Task TaskSet",
        "tasks.errors": "UserError",
        "tasks.record": "Reply",
        "tasks.transcript": "Message",
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"tidegauge.{home}"), name))
        raise AttributeError(f"module 'tidegauge' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

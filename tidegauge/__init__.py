"""Judge LLM agents over many turns. These names are the whole public API; docs/extending.md explains them."""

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
from tidegauge.tasks.checking import ContractError, check_environment
from tidegauge.tasks.contract import Environment, Step, Task, TaskSet
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Reply
from tidegauge.tasks.transcript import Message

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

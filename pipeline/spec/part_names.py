"""What our own parts are called in an identity, which must not change when a class moves."""

from collections.abc import Callable
from typing import Any

_OURS = ("tidegauge.controllers.", "tidegauge.tasks.")
# A part is known by the name of its class. Those of the first release are known by their path in it.
_FIRST_PATHS = {
    name: f"tidegauge.{module}.{name}"
    for module, names in {
        "controllers.baselines": "Oracle RandomController",
        "controllers.human": "Human",
        "controllers.llm": "LLMController",
        "controllers.managed_memory": "ForgettingMemory ImportanceMemory SummaryMemory",
        "controllers.memory": "FullMemory MaskMemory NoMemory WindowMemory",
        "controllers.models.endpoint": "Endpoint",
        "controllers.models.local.model": "Local",
        "controllers.outside.attached": "AttachedAgent",
        "controllers.outside.command": "CommandAgent",
        "controllers.remedies": "Checkpoints FailureSummary Hints LoopBreaker Reflect VerifiedFinish",
        "controllers.scripted": "Always Preset Runaway",
        "controllers.supervision": "FixedControl NoControl Supervisor",
        "tasks.alfworld.task_set": "AlfWorld",
        "tasks.blocksworld.task_set": "BlocksWorld",
        "tasks.cases": "Cases",
        "tasks.code.task_sets": "CodeRepair MiniArena QuixBugs",
        "tasks.frozenlake.task_set": "FrozenLake",
        "tasks.gym": "GymTasks",
        "tasks.harbor.task_set": "HarborTasks",
        "tasks.looparena": "LoopArenaQuestions",
        "tasks.sudoku.task_set": "Sudoku",
        "tasks.unjudged": "UnjudgedTasks",
        "tasks.webshop.task_set": "WebShop",
    }.items()
    for name in names.split()
}


def lasting_name(module: str, name: str) -> str:
    return _FIRST_PATHS.get(name, name)


def with_our_targets(settings: Any, path_of: Callable[[str, str], str]) -> Any:
    """A copy, in which `path_of` gives each `_target_` of ours from its module and its name."""
    if not isinstance(settings, dict):
        return settings
    copy = {key: with_our_targets(value, path_of) for key, value in settings.items()}
    if str(target := copy.get("_target_")).startswith(_OURS):
        copy["_target_"] = path_of(*str(target).rsplit(".", 1))
    return copy

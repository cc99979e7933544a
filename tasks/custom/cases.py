"""The user's table of cases: a prompt each, and what the answer should be."""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from inspect import Parameter, signature
from typing import Any, Literal

from hydra.utils import get_method

from tidegauge.tasks.common.blocking import awaited
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.contract import Step, Task, UnreadableAction
from tidegauge.tasks.custom.answers import contains, normalised
from tidegauge.tasks.custom.tables.task_table import read_numbered_tasks
from tidegauge.tasks.optional import HasExpert, Judges, ReadsActions
from tidegauge.tasks.record.conversation.environment import Stateless
from tidegauge.tasks.record.conversation.move import Move

_OTHER_NAMES = {"prompt": ("question", "input"), "expected": ("answer", "target")}
_TAGGED = re.compile(r"<action>((?:(?!<action>).)*?)</action>", re.I | re.S)


@configurable
class Cases:
    """conf/task/cases.yaml explains the settings."""

    path: str
    match: Literal["exact", "contains"] = "exact"
    ignore_case: bool = False
    checker: str | None = None

    def __post_init__(self) -> None:
        self._check = get_method(self.checker) if self.checker else self._matches
        _, *others = signature(self._check).parameters.values()
        named = [
            each for each in others if each.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        ]
        self._columns = [each.name for each in named]
        self._needed = [each.name for each in named if each.default is each.empty]

    def tasks(self) -> list[Task]:
        needed = ["prompt", *(name for name in self._needed if name not in ("id", "kind"))]
        tasks = read_numbered_tasks(self.path, {name: _OTHER_NAMES.get(name, ()) for name in needed})
        for task in tasks:
            # An empty text is in every answer, and is what an agent that does nothing prints.
            for column in ("prompt",) if self.checker else ("prompt", "expected"):
                if not _as_text(task.data[column]):
                    raise UserError(f"{self.path}: the case {task.id} has nothing under `{column}`.")
        return tasks

    def environment(self, task: Task) -> "Case":
        row = {"id": task.id, "kind": task.kind, **task.data}
        cells = {name: row[name] for name in self._columns if name in row}
        return Case(row, lambda output: self._check(output, **cells))

    def _matches(self, output: str, expected: object) -> bool:
        if self.match == "contains":
            return contains(output, _as_text(expected), self.ignore_case)
        output, forms = normalised(output), _forms(normalised(_as_text(expected)))
        return output.casefold() in map(str.casefold, forms) if self.ignore_case else output in forms


class Case(Stateless, ReadsActions, Judges, HasExpert):
    """An outside agent answers on its standard output. Our own controller has one turn, and no tools."""

    rules = "You are given one task. Your action is your final answer to it."

    def __init__(self, row: Mapping[str, Any], check: Callable[[str], Any]) -> None:
        self.goal = _as_text(row["prompt"])
        self._row, self._check, self._answer = row, check, ""

    @property
    def brief(self) -> str:
        return self.goal

    def reset(self, seed: int) -> Step:
        return Step(observation=self.goal, state="start")

    def read_action(self, reply: str) -> str:
        if answer := [reply, *_TAGGED.findall(reply)][-1].strip():
            return str(answer)
        raise UnreadableAction("It was empty.")

    def step(self, action: str) -> Step:
        self._answer = action
        return Step(observation="", state="answered", kind="answer", ends=True)

    def follow(self, move: Move) -> Step:
        self._answer = move.exit.stdout if move.exit else ""
        return super().follow(move)

    def judge(self, claim: str, reason: str) -> Any:
        return self._verdict(self._check(_as_text(self._answer)))

    def expert_action(self) -> str:
        return _as_text(self._row.get("expected")) or "give_up There is no expected answer."

    async def _verdict(self, checked: Any) -> Step:
        if (solved := await awaited(checked)) not in (True, False):
            raise UserError(f"task.checker should return True or False, not {str(solved)[:80]!r}.")
        return Step(observation="", state="judged", solved=bool(solved), progress=float(solved))


def _forms(expected: str) -> set[str]:
    """pandas and spreadsheets save 120 as 120.0 or 1.2E+02."""
    is_number = re.fullmatch(r"-?\d{1,30}(\.0+|(\.\d+)?[eE]\+\d\d?)", expected)
    if is_number and (number := Decimal(expected)) == int(number):
        return {expected, str(int(number))}
    return {expected}


def _as_text(cell: object) -> str:
    """JSON Lines may hold a number or a list, which an agent would print as JSON."""
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)
    return text.replace("\r\n", "\n").strip()

"""LoopArena's Type I questions (arXiv 2608.28281): choose the next contract for a coding agent."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.settings import configurable
from tidegauge.tasks.contract import Step, Task, UnreadableAction
from tidegauge.tasks.custom.tables.jsonl import read_rows
from tidegauge.tasks.optional import HasConversation, HasExpert, ListsActions, ReadsActions
from tidegauge.tasks.record.message import Message

LETTERS = ("A", "B", "C", "D")

_EXAMPLE = '{"id": "q1", "input": [{"role": "user", "content": "..."}], "ideal": "A"}'
_ANSWER_LINE = re.compile(r"""\*{0,2}(?:answer|choice)\s*[:=]\s*["']?([a-d])["']?\.?\*{0,2}""", re.I)
_TAGGED = re.compile(r"<action>([^<]{1,20})</action>", re.I)


class _Question(Struct):
    id: str | int
    input: list[Message]
    ideal: Literal["A", "B", "C", "D", "a", "b", "c", "d"]


class Question(NonBlocking, ListsActions, HasExpert, ReadsActions, HasConversation):
    """One turn: the right letter solves it, and any other loses."""

    rules = "Choose one of the four candidates."
    goal = "Answer A, B, C or D."
    conversation: Sequence[Message] = ()

    def __init__(self, task: Task) -> None:
        self.conversation = [Message(*message) for message in task.data["input"]]
        self._ideal = task.data["ideal"]

    def reset(self, seed: int) -> Step:
        return Step(observation=self.conversation[-1].content, state="asked")

    def step(self, action: str) -> Step:
        letter = action.strip().upper()
        right = letter == self._ideal
        return Step(
            observation="Right." if right else "Wrong.",
            state="answered",
            valid=letter in LETTERS,
            progress=float(right),
            solved=right,
            lost=not right,
            action=letter,
            kind="answer",
        )

    def legal_actions(self) -> tuple[str, ...]:
        return LETTERS

    def expert_action(self) -> str:
        return str(self._ideal)

    def read_action(self, reply: str) -> str:
        """In the benchmark's order: JSON, the last `Answer: X` line, a lone letter. Then our action tags."""
        lines = [found[1] for line in reply.splitlines() if (found := _ANSWER_LINE.fullmatch(line.strip()))]
        alone = reply.strip().removesuffix(".")
        for answer in (*_in_json(reply), *reversed(lines), alone, *reversed(_TAGGED.findall(reply))):
            if (letter := answer.strip().upper()) in LETTERS:
                return str(letter)
        raise UnreadableAction("End with a line such as `Answer: A`.")


@configurable
class LoopArenaQuestions(NonBlocking):
    """`path` is the benchmark's questions.jsonl, or the folder of files that later revisions have."""

    path: str

    def tasks(self) -> list[Task]:
        folder = Path(self.path).expanduser()
        files = sorted(map(str, folder.glob("*.jsonl"))) if folder.is_dir() else [self.path]
        if not files:
            raise UserError(f"{self.path} holds no .jsonl file of questions.")
        tasks: dict[str, Task] = {}
        for place, row in (pair for file in files for pair in read_rows(file, _Question, _EXAMPLE)):
            if str(row.id) in tasks or not row.input:
                raise UserError(f"{place}: each question needs an id of its own, and at least one message.")
            data = {"input": [[each.role, each.content] for each in row.input], "ideal": row.ideal.upper()}
            tasks[str(row.id)] = Task(str(row.id), data)
        return list(tasks.values())

    def environment(self, task: Task) -> Question:
        return Question(task)


def _in_json(reply: str) -> Iterator[str]:
    for text in (reply, *reply.split("```")):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text.strip().removeprefix("json")), dict):
                yield str(next((value[key] for key in ("choice", "answer", "action") if key in value), ""))

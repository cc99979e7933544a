"""The Sudoku task set."""

from itertools import islice
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.rounds import in_rounds
from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.common.settings import Count, configurable
from tidegauge.tasks.contract import Task
from tidegauge.tasks.sudoku.environment import SudokuEnvironment
from tidegauge.tasks.sudoku.rules import draw_puzzle

_USUAL_BLANKS = {4: 10, 9: 15}
_MOST_BLANKS = {4: 11, 9: 45}
_TRIES_FOR_A_NEW_ONE = 50


@configurable
class Sudoku(NonBlocking):
    """Seeded puzzles with one solution each. conf/task/sudoku.yaml explains the settings."""

    incidental: ClassVar = ("count",)
    observability: ClassVar = "full"

    count: Annotated[int, Field(ge=1, le=10_000)] = 100
    seed: int = 0
    size: Literal[4, 9] = 9
    min_blanks: Count = 1
    max_blanks: Count | None = None
    corrections: bool = True

    def __post_init__(self) -> None:
        most = self._blanks.stop - 1
        if most > _MOST_BLANKS[self.size]:
            raise UserError(f"task.max_blanks can be at most {_MOST_BLANKS[self.size]} at size {self.size}.")
        if self.min_blanks > most:
            raise UserError(f"task.min_blanks ({self.min_blanks}) exceeds task.max_blanks ({most}).")

    @property
    def _blanks(self) -> range:
        return range(self.min_blanks, (self.max_blanks or _USUAL_BLANKS[self.size]) + 1)

    def tasks(self) -> list[Task]:
        tasks = []
        taken: set[str] = set()
        for index, blanks in enumerate(islice(in_rounds(self._blanks, "blanks", self.seed), self.count)):
            rng = Random(derive_seed("sudoku", self.seed, index))
            for _ in range(_TRIES_FOR_A_NEW_ONE):
                puzzle = "".join(map(str, draw_puzzle(rng, self.size, blanks)))
                if puzzle not in taken:
                    break
            taken.add(puzzle)
            tasks.append(Task(f"sudoku-{index:03}", {"puzzle": puzzle}, f"blanks {blanks}"))
        return tasks

    def environment(self, task: Task) -> SudokuEnvironment:
        return SudokuEnvironment([int(digit) for digit in task.data["puzzle"]], self.corrections)

"""Sudoku in words: reads an agent's entries and draws the board."""

import re
from collections.abc import Sequence
from functools import cache
from math import isqrt

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.contract import Step
from tidegauge.tasks.optional import HasExpert, ListsActions, ListsSafeActions
from tidegauge.tasks.sudoku.planner import next_entry
from tidegauge.tasks.sudoku.rules import Board, clashes, peers, solutions

_CELL = r"(?:r |row )?(\d{1,3}) (?:c |col |column )?(\d{1,3})"
_PLACE = re.compile(rf"(?:place |put |set |fill )?{_CELL} (?:digit |value )?(\d{{1,3}})")
_CLEAR = re.compile(rf"(?:clear|erase) {_CELL}")


def read_entry(text: str) -> tuple[int, int, int | None] | None:
    """(row, column, digit) as typed, with None for the digit of a `clear`."""
    words = " ".join(re.findall(r"-?\d+|[^\W\d_]+", text.lower()))
    if match := _PLACE.fullmatch(words):
        return int(match[1]), int(match[2]), int(match[3])
    if match := _CLEAR.fullmatch(words):
        return int(match[1]), int(match[2]), None
    return None


def _spell(row: int, column: int, digit: int | None) -> str:
    return f"clear {row} {column}" if digit is None else f"place {row} {column} {digit}"


@cache
def _frame(size: int) -> str:
    """The board with its coordinates, and a {} for each cell."""
    side = isqrt(size)
    cells = " | ".join([" ".join(["{}"] * side)] * side)
    lines = ["    " + cells.replace("|", " ").format(*range(1, size + 1))]
    for row in range(size):
        if row % side == 0:
            lines.append("  +" + "+".join(["-" * (2 * side + 1)] * side))
        lines.append(f"{row + 1} | {cells}")
    return "\n".join(lines)


class SudokuEnvironment(NonBlocking, ListsActions, ListsSafeActions, HasExpert):
    """What an agent is told follows from the rules alone. Only scoring and the expert use the solution."""

    goal = "Fill every empty cell."

    def __init__(self, puzzle: Board, corrections: bool) -> None:
        self.board = list(puzzle)
        self._puzzle, self._corrections = puzzle, corrections
        self._size = size = isqrt(len(puzzle))
        self._solution = next(solutions(puzzle))
        self._blanks = [cell for cell, digit in enumerate(puzzle) if not digit]
        changes = (
            " It may replace an entry of your own.\nclear R C: remove your own entry from row R, column C.\n"
            "The given digits cannot be changed."
            if corrections
            else "\nA filled cell cannot be changed, even if you filled it."
        )
        self.rules = (
            f"This is {size}x{size} Sudoku. Each row, each column and each {isqrt(size)}x{isqrt(size)} box "
            f"must hold the digits 1 to {size} once each. Rows are numbered from 1 at the top, "
            "columns from 1 at the left, and . is an empty cell.\n"
            f"place R C D: put the digit D in row R, column C.{changes} "
            "An entry that repeats a digit in its row, column or box is refused."
        )

    def reset(self, seed: int) -> Step:
        self.board = list(self._puzzle)
        return self._report("")

    def step(self, action: str) -> Step:
        entry = read_entry(action)
        if entry is None:
            forms = "place R C D or clear R C" if self._corrections else "place R C D"
            return self._report(f"That is not an action. Use {forms} (row, column, digit).", valid=False)
        row, column, digit = entry
        spelled = _spell(*entry)
        if not all(number is None or 1 <= number <= self._size for number in entry):
            return self._report(f"Rows, columns and digits run from 1 to {self._size}.", spelled, valid=False)
        cell = (row - 1) * self._size + column - 1
        if reason := self._refusal(cell, digit or 0):
            return self._report(f"You cannot {spelled}: {reason}.", spelled, valid=False)
        self.board[cell] = digit or 0
        done = f"put {digit} in" if digit else "cleared"
        return self._report(f"You {done} row {row}, column {column}.", spelled)

    def legal_actions(self) -> Sequence[str]:
        """Every digit for every open cell: listing only those that fit would often give the answer away."""
        return [self._action(cell, digit) for cell, digit in self._entries()]

    def safe_actions(self) -> Sequence[str]:
        return [self._action(*entry) for entry in self._entries() if not self._refusal(*entry)]

    def expert_action(self) -> str:
        if self.board == self._solution:
            return "finish"
        if not self._corrections and any(self.board[c] not in (0, self._solution[c]) for c in self._blanks):
            return "give_up"
        return self._action(*next_entry(self.board, self._solution))

    def _entries(self) -> list[tuple[int, int]]:
        cells = [cell for cell in self._blanks if self._corrections or not self.board[cell]]
        return [
            (cell, digit) for cell in cells for digit in range(self._size + 1) if digit != self.board[cell]
        ]

    def _action(self, cell: int, digit: int) -> str:
        return _spell(cell // self._size + 1, cell % self._size + 1, digit or None)

    def _refusal(self, cell: int, digit: int) -> str | None:
        if self._puzzle[cell]:
            return "that cell holds a given digit"
        if self.board[cell] and not self._corrections:
            return "a filled cell cannot be changed"
        if self.board[cell] == digit:
            return f"that cell already holds {digit}" if digit else "that cell is already empty"
        if digit and (others := clashes(self.board, cell, digit)):
            return f"its {peers(self._size)[cell][others[0]]} already has a {digit}"
        return None

    def _cells(self, cells: list[int]) -> str:
        return ", ".join([f"({cell // self._size + 1}, {cell % self._size + 1})" for cell in cells]) or "none"

    def _report(self, feedback: str, action: str | None = None, *, valid: bool = True) -> Step:
        state = "".join([".123456789"[digit] for digit in self.board])
        lines = [
            _frame(self._size).format(*state),
            f"Empty cells (row, column): {self._cells([c for c in self._blanks if not self.board[c]])}.",
        ]
        if self._corrections:
            # Without this, an agent with no memory could not tell its own entries from the givens.
            lines.append(f"Your entries: {self._cells([c for c in self._blanks if self.board[c]])}.")
        right = sum(self.board[cell] == self._solution[cell] for cell in self._blanks)
        return Step(
            observation="\n".join(lines),
            state=state,
            feedback=feedback,
            valid=valid,
            progress=right / len(self._blanks),
            solved=right == len(self._blanks),
            action=action,
            kind=action.split()[0] if action else None,
        )

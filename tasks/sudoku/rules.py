"""Sudoku's constraints, a solver, and the drawing of puzzles."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from math import isqrt
from random import Random

Board = list[int]
"""The cells row by row, with 0 for an empty one."""


@cache
def houses(size: int) -> list[tuple[int, int, int]]:
    """Each cell's row, column and box, numbered in one series."""
    side = isqrt(size)
    return [
        (row, size + column, 2 * size + row // side * side + column // side)
        for row in range(size)
        for column in range(size)
    ]


@cache
def peers(size: int) -> list[dict[int, str]]:
    """For each cell, the others that may not hold its digit, and what it shares with each."""
    table: list[dict[int, str]] = [{} for _ in houses(size)]
    for kind, name in enumerate(("row", "column", "box")):
        for cell, mine in enumerate(houses(size)):
            for other, theirs in enumerate(houses(size)):
                if other != cell and mine[kind] == theirs[kind]:
                    table[cell].setdefault(other, name)
    return table


def clashes(board: Board, cell: int, digit: int) -> list[int]:
    """The cells that keep this digit out of this cell."""
    return [other for other in peers(isqrt(len(board)))[cell] if board[other] == digit]


def solutions(puzzle: Sequence[int], rng: Random | None = None) -> Iterator[Board]:
    """Every completion of a puzzle whose digits do not clash, in random order if `rng` is given."""
    board, size = list(puzzle), isqrt(len(puzzle))
    homes = houses(size)
    used = [0] * (3 * size)
    for digit, home in zip(board, homes, strict=True):
        for house in home:
            used[house] |= 1 << digit
    empty = [cell for cell, digit in enumerate(board) if not digit]

    def fill(done: int) -> Iterator[Board]:
        if done == len(empty):
            yield list(board)
            return
        cell = empty[done]
        row, column, box = homes[cell]
        before = used[row], used[column], used[box]
        barred = before[0] | before[1] | before[2]
        digits = [digit for digit in range(1, size + 1) if not barred >> digit & 1]
        if rng:
            rng.shuffle(digits)
        for digit in digits:
            board[cell], bit = digit, 1 << digit
            used[row], used[column], used[box] = before[0] | bit, before[1] | bit, before[2] | bit
            yield from fill(done + 1)
        used[row], used[column], used[box] = before

    return fill(0)


def draw_puzzle(rng: Random, size: int, blanks: int) -> Board:
    """A puzzle with exactly this many blanks and exactly one solution."""
    while True:
        board = next(solutions([0] * size**2, rng))
        for cell in rng.sample(range(size**2), size**2):
            digit, board[cell] = board[cell], 0
            if len(list(islice(solutions(board), 2))) > 1:
                board[cell] = digit
            elif board.count(0) == blanks:
                return board

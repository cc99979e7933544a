"""FrozenLake under TIDE's protocol: firm ice, and a move into a hole is refused."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.contract import Step
from tidegauge.tasks.optional import HasExpert, ListsActions, ListsSafeActions

Cell = tuple[int, int]
"""(row, column), from (0, 0) at the top left."""

ACTIONS = ("left", "right", "up", "down")

_MOVE = re.compile(rf"[\W_]*(?:(?:move|go)[\W_]*)?({'|'.join(ACTIONS)})[\W_]*")


class Lake:
    """A map in gymnasium's letters: S start, F frozen, H hole, G goal."""

    def __init__(self, rows: Sequence[str]) -> None:
        self.rows = rows
        self.height, self.width = len(rows), len(rows[0])
        self.start = divmod("".join(rows).index("S"), self.width)
        self.goal = divmod("".join(rows).index("G"), self.width)

    def is_ice(self, cell: Cell) -> bool:
        row, column = cell
        return 0 <= row < self.height and 0 <= column < self.width and self.rows[row][column] != "H"

    @cached_property
    def distances(self) -> dict[Cell, int]:
        """The fewest moves to the goal, from each cell that has a route."""
        distances = {self.goal: 0}
        queue = [self.goal]
        unseen = {(n, m) for n, row in enumerate(self.rows) for m, letter in enumerate(row) if letter in "SF"}
        for row, column in queue:
            for cell in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)):
                if cell in unseen:
                    unseen.remove(cell)
                    distances[cell] = distances[row, column] + 1
                    queue.append(cell)
        return distances

    @cached_property
    def grid(self) -> list[str]:
        """The lake without the player, three characters to a cell. The start looks like any other ice."""
        symbols = str.maketrans("SF", "..")
        header = "  " + "".join(f"{column:3}" for column in range(self.width))
        return [header] + [f"{n:2}  " + "  ".join(row.translate(symbols)) for n, row in enumerate(self.rows)]


@lru_cache(maxsize=32)
def _open_ice(height: int, width: int) -> dict[str, list[int]]:
    """Where gymnasium takes each action from each cell. It is slow to build, so lakes of a shape share it."""
    from gymnasium.envs.toy_text import frozen_lake as gym

    # Letter by letter, since NumPy would flatten rows that are one character long.
    desc: list[Any] = [["F"] * width for _ in range(height)]
    desc[0][0] = "S"
    table = gym.FrozenLakeEnv(desc=desc, is_slippery=False).P
    codes = {"left": gym.LEFT, "right": gym.RIGHT, "up": gym.UP, "down": gym.DOWN}
    return {name: [table[cell][code][0][1] for cell in range(height * width)] for name, code in codes.items()}


class LakeEnvironment(NonBlocking, ListsActions, ListsSafeActions, HasExpert):
    """A walk on a lake, shown as a grid with coordinates."""

    rules = (
        "You are walking on a frozen lake, drawn as a grid: P is you, G the goal, H a hole and . firm ice. "
        "Rows are numbered from 0 at the top, columns from 0 at the left.\n"
        "The actions are left, right, up and down. Each moves you by one cell. "
        "A move into a hole or off the edge is refused, and you stay where you are."
    )
    goal = "Reach the goal G."

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self.position = lake.start
        self._first_distance = lake.distances[lake.start]
        self._table = _open_ice(lake.height, lake.width)

    def reset(self, seed: int) -> Step:
        self.position = self.lake.start
        return self._report("")

    def step(self, action: str) -> Step:
        match = _MOVE.fullmatch(action.lower())
        if not match:
            return self._report("That is not an action. Choose left, right, up or down.", valid=False)
        return self._move(match[1])

    def _move(self, move: str) -> Step:
        if obstacle := self.obstacle(move):
            return self._report(f"You cannot move {move}: {obstacle} is there.", move, valid=False)
        self.position = self.target(move)
        return self._report(f"You moved {move}.", move)

    def legal_actions(self) -> Sequence[str]:
        return ACTIONS

    def safe_actions(self) -> Sequence[str]:
        return self.open_moves()

    def open_moves(self) -> Sequence[str]:
        return [move for move in ACTIONS if not self.obstacle(move)]

    def expert_action(self) -> str:
        if self.position == self.lake.goal:
            return "finish"
        return min(self.safe_actions(), key=lambda move: self.lake.distances[self.target(move)])

    def target(self, move: str) -> Cell:
        """Where the move would lead if there were no holes."""
        row, column = self.position
        return divmod(self._table[move][row * self.lake.width + column], self.lake.width)

    def obstacle(self, move: str) -> str | None:
        target = self.target(move)
        if target == self.position:
            return "the edge"
        return None if self.lake.is_ice(target) else "a hole"

    def observe(self) -> str:
        (row, column), (goal_row, goal_column) = self.position, self.lake.goal
        lines = list(self.lake.grid)
        line, at = lines[row + 1], 3 * column + 4
        lines[row + 1] = f"{line[:at]}P{line[at + 1 :]}"
        lines.append(f"You are at row {row}, column {column}.")
        lines.append(f"The goal is at row {goal_row}, column {goal_column}.")
        return "\n".join(lines)

    def _report(self, feedback: str, move: str | None = None, *, valid: bool = True) -> Step:
        return Step(
            observation=self.observe(),
            state=f"{self.position[0]},{self.position[1]}",
            feedback=feedback,
            valid=valid,
            progress=max(0.0, 1 - self.lake.distances[self.position] / self._first_distance),
            solved=self.position == self.lake.goal,
            action=move,
            kind="move" if move else None,
        )

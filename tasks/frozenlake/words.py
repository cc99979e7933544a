"""FrozenLake told in words, for models too small to read a grid.

This is a strong hint: it names the safe moves and the goal's direction, which a reader of the grid must
work out. Its scores are not comparable with the grid's.
"""

from tidegauge.tasks.frozenlake.rules import LakeEnvironment


class WordsEnvironment(LakeEnvironment):
    rules = "You walk on a frozen lake. The actions are left, right, up and down. Take a safe move."
    goal = "Reach the goal."
    examples = (
        ("Safe moves: left, right, up. The goal is right.", "right"),
        ("Safe moves: left, up, down. The goal is up and right.", "up"),
        ("Safe moves: right, down. The goal is down and left.", "down"),
        ("Safe moves: left, right, down. The goal is left.", "left"),
    )

    def observe(self) -> str:
        (row, column), (goal_row, goal_column) = self.position, self.lake.goal
        bearings = {
            "up": goal_row < row,
            "down": goal_row > row,
            "left": goal_column < column,
            "right": goal_column > column,
        }
        where = " and ".join(word for word, holds in bearings.items() if holds) or "here"
        return f"Safe moves: {', '.join(self.open_moves())}. The goal is {where}."

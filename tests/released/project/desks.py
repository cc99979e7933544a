"""An environment with typed tools, and an agent that pays for its own model. They must never change."""

from pathlib import Path

from tidegauge import Task


class Desk:
    rules, goal = "You book rooms.", "Book room 7."

    def __init__(self):
        self.booked, self.tools = [], [self.book]

    def reset(self, seed):
        return "A guest waits."

    def book(self, room: int):
        """Book a room."""
        self.booked.append(room)
        return f"Room {room} is booked. That took 3 ms."

    @property
    def solved(self):
        return 7 in self.booked


class Desks:
    def tasks(self):
        return [Task("first"), Task("second")]

    def environment(self, task):
        return Desk()


def climber(env):
    Path("paid").touch()
    while not env.done:
        env.step("up")

"""The rules that hold in every task set: `finish`, `give_up`, unreadable replies, and when play ends."""

import re
from typing import Literal

from msgspec.structs import replace

from tidegauge.tasks.awaiting import awaited
from tidegauge.tasks.contract import Environment, Step
from tidegauge.tasks.record import Ending

Termination = Literal["auto", "self"]

UNREADABLE = "No action could be read from your reply, so nothing changed."

_DECLARATION = re.compile(r"finish|(?P<give_up>give[_ -]up)\b[\s:,.-]*(?P<reason>.*)", re.I | re.S)


def is_declaration(action: str) -> bool:
    return _DECLARATION.fullmatch(action) is not None


class Referee:
    """Stands between a controller and an environment. `ending` is set once the episode is over."""

    def __init__(self, environment: Environment, termination: Termination) -> None:
        self.environment = environment
        self.termination = termination
        self.ending: Ending | None = None

    async def start(self, seed: int) -> Step:
        self.step = await awaited(self.environment.reset(seed))
        return self.step

    async def act(self, action: str | None) -> Step:
        """Play one turn. None stands for a reply that held no action."""
        if action is None:
            self.step = replace(self.step, feedback=UNREADABLE, valid=False, action=None, kind="unreadable")
        elif declared := _DECLARATION.fullmatch(action):
            self._give_up(declared["reason"]) if declared["give_up"] else self._finish()
        else:
            self.step = await awaited(self.environment.step(action))
            if self.step.solved and self.termination == "auto":
                self.ending = "solved"
            elif self.step.lost:
                self.ending = "failed"
        return self.step

    def _finish(self) -> None:
        self.step = replace(self.step, feedback="You finished.", valid=True, action="finish", kind="finish")
        self.ending = "solved" if self.step.solved else "finished"

    def _give_up(self, reason: str) -> None:
        action = f"give_up {reason}".strip()
        self.step = replace(self.step, feedback="You gave up.", valid=True, action=action, kind="give_up")
        self.ending = "gave_up"

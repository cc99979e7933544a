"""BlocksWorld in words: reads an agent's actions and describes the blocks."""

import re
from collections.abc import Sequence

from tidegauge.tasks.blocksworld.planner import Goal, OutOfReach, good_plan, plan
from tidegauge.tasks.blocksworld.rules import (
    Action,
    World,
    applicable,
    apply,
    clear_blocks,
    held_block,
    refusal,
)
from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.contract import Step
from tidegauge.tasks.optional import HasExpert, ListsActions, ListsSafeActions

SEARCH_SIZE = 600_000
"""Worlds times blocks, since each world costs more the larger it is. A clock would not be repeatable."""

_FORMS = "pickup X, putdown X, stack X Y or unstack X Y"
_ACTION = re.compile(
    r"(pick ?up) (\w+)(?: from table)?"
    r"|(put ?down) (\w+)(?: on table)?"
    r"|(stack) (\w+)(?: on| onto| on top of)? (\w+)"
    r"|(un ?stack) (\w+)(?: from| from on top of)? (\w+)"
)
_FACTS = {
    "on": "{} is on {}",
    "ontable": "{} is on the table",
    "clear": "nothing is on {}",
    "holding": "you are holding {}",
    "handempty": "your hand is empty",
}
_DONE = {
    "pickup": "You picked up {}.",
    "putdown": "You put {} on the table.",
    "stack": "You stacked {} on {}.",
    "unstack": "You took {} off {}.",
}


def read_action(text: str) -> Action | None:
    words = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in ("the", "block")]
    match = _ACTION.fullmatch(" ".join(words))
    return tuple(part.replace(" ", "") for part in match.groups() if part) if match else None


class BlocksEnvironment(NonBlocking, ListsActions, ListsSafeActions, HasExpert):
    rules = (
        "You rearrange blocks with one hand, which holds one block at a time. "
        "A block is clear when nothing is on it and you are not holding it. The table always has room.\n"
        "The actions, with blocks' names for X and Y:\n"
        "pickup X: take the clear block X from the table. Your hand must be empty.\n"
        "unstack X Y: take the clear block X from the top of Y. Your hand must be empty.\n"
        "putdown X: put X, which you are holding, on the table.\n"
        "stack X Y: put X, which you are holding, on the clear block Y.\n"
        "An action that breaks these rules is refused and changes nothing."
    )

    expert_caveat: str | None = None

    def __init__(self, start: World, target: Goal) -> None:
        self.world = self._start = start
        self._target = target
        self._first_estimate = max(1, target.estimate(start))
        self._advice: dict[tuple[str, ...], Action] = {}
        wanted = sorted(target.facts, key=lambda fact: (fact[1:], fact[0]))
        self.goal = f"Make all of this true: {'; '.join(_FACTS[f[0]].format(*f[1:]) for f in wanted)}."

    def reset(self, seed: int) -> Step:
        self.world = self._start
        return self._report("")

    def step(self, action: str) -> Step:
        move = read_action(action)
        if move is None:
            return self._report(f"That is not an action. Use {_FORMS}.", valid=False)
        if not set(move[1:]) <= self.world.keys():
            return self._report(f"No such block. The blocks are {', '.join(self.world)}.", move, valid=False)
        if reason := refusal(self.world, move):
            return self._report(f"You cannot {' '.join(move)}: {reason}.", move, valid=False)
        self.world = apply(self.world, move)
        return self._report(_DONE[move[0]].format(*move[1:]), move)

    def legal_actions(self) -> Sequence[str]:
        return [" ".join(action) for action in applicable(self.world)]

    safe_actions = legal_actions

    def expert_action(self) -> str:
        if self._target.met(self.world):
            return "finish"
        key = tuple(self.world.values())
        if key not in self._advice:
            # The rest of a shortest plan is a shortest plan, so one search serves the whole route.
            world = self.world
            for action in self._plan() or ():
                self._advice[tuple(world.values())] = action
                world = apply(world, action)
        return " ".join(self._advice.get(key, ("give_up",)))

    def _plan(self) -> list[Action] | None:
        try:
            return plan(self.world, self._target, most_worlds=SEARCH_SIZE / len(self.world))
        except OutOfReach:
            route = good_plan(self.world, self._target)
        if route and len(route) > self._target.estimate(self.world):
            self.expert_caveat = "a shortest plan was out of reach, so the oracle's may be longer."
        return route

    def _report(self, feedback: str, move: Action | None = None, *, valid: bool = True) -> Step:
        held = held_block(self.world)
        places = [f"{block} is on {under}." for block, under in self.world.items() if block != held]
        clear = f"Clear: {', '.join(clear_blocks(self.world)) or 'none'}."
        hand = f"You are holding {held}." if held else "Your hand is empty."
        left = self._target.estimate(self.world)
        return Step(
            observation="\n".join([*places, clear, hand]),
            state=",".join(self.world.values()),
            feedback=feedback,
            valid=valid,
            progress=max(0.0, 1 - left / self._first_estimate),
            solved=left == 0,
            action=" ".join(move) if move else None,
            kind=move[0] if move else None,
        )

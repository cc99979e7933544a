"""Shortest BlocksWorld plans, and quick good ones, for whole or partial goals."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from math import inf

from tidegauge.tasks.blocksworld.rules import (
    HAND,
    TABLE,
    Action,
    World,
    applicable,
    apply,
    clear_blocks,
    facts,
    held_block,
    lifting,
    placements,
)


class OutOfReach(Exception):
    """The search met as many worlds as it was allowed."""


class Goal:
    """Facts that must all hold. Whatever they leave unsaid may be anything."""

    def __init__(self, wanted: Iterable[Sequence[str]]) -> None:
        self.facts = frozenset(tuple(fact) for fact in wanted)
        self._place = placements(self.facts)
        self._top: dict[str, str | None] = {fact[2]: fact[1] for fact in self.facts if fact[0] == "on"}
        self._top |= {fact[1]: None for fact in self.facts if fact[0] == "clear"}
        self._any_hand = ("handempty",) not in self.facts and HAND not in self._place.values()

    def met(self, world: World) -> bool:
        return self.facts <= facts(world)

    def estimate(self, world: World) -> int:
        """A lower bound on the actions still needed, and 0 only when the goal is met.

        Every action handles one block, so the bounds for single blocks add up.
        """
        blocking = {block for block in world if self._misplaced(world, block)}
        moving = set()
        total = 0
        for block, under in world.items():
            if under == HAND:
                continue
            beneath = _beneath(world, block)
            if block in blocking or not blocking.isdisjoint(beneath):
                moving.add(block)
                if self._place.get(block) == HAND:
                    total += 1
                else:
                    # A block that must end up in the tower it leaves has to wait somewhere on the way.
                    total += 2 if beneath.isdisjoint(_beneath(self._place, block)) else 4
        if total == 0:
            return 0 if self.met(world) else 1
        if held := held_block(world):
            target = self._place.get(held)
            must_wait = target in moving or (target in world and target in world.values())
            total += 2 if target == HAND else 3 if must_wait else 1
        if self._any_hand and not moving <= self._place.keys():
            total -= 1  # A block that only has to get out of the way may stay in the hand.
        return total

    def good_action(self, world: World) -> Action:
        """Put a block in its final place if one can go there, or else take one out of the way."""
        wrong = {block for block in world if self._misplaced(world, block)}
        moving = {block for block in world if wrong & {block, *_beneath(world, block)}}
        clear = clear_blocks(world)
        ready = {TABLE, *clear} - moving
        if held := held_block(world):
            target = self._place.get(held, TABLE)
            return ("stack", held, target) if target in ready - {TABLE} else ("putdown", held)

        def rank(block: str) -> tuple[bool, bool, bool]:
            must_wait = not _beneath(world, block).isdisjoint(_beneath(self._place, block))
            return self._place.get(block, TABLE) not in ready, world[block] == TABLE, not must_wait

        block = min((block for block in clear if block in moving), key=rank, default=clear[0])
        return lifting(world, block)

    def _misplaced(self, world: World, block: str) -> bool:
        under = world[block]
        return self._place.get(block, under) != under or self._top.get(under, block) != block


def _beneath(world: World, block: str) -> set[str]:
    """The blocks under this one. It stops at a cycle, which an impossible goal may hold."""
    found: set[str] = set()
    under = world.get(block)
    while under is not None and under in world and under not in found:
        found.add(under)
        under = world[under]
    return found


def good_plan(world: World, goal: Goal) -> list[Action] | None:
    """A plan found without search, which moves no block more than twice. None if the goal is impossible."""
    route: list[Action] = []
    while not goal.met(world):
        if len(route) > 4 * len(world):
            return None
        route.append(goal.good_action(world))
        world = apply(world, route[-1])
    return route


def plan(start: World, goal: Goal, limit: float = inf, most_worlds: float = inf) -> list[Action] | None:
    """A shortest plan, by A*, or None if there is none within `limit` actions."""
    order = count()
    best = {tuple(start.values()): 0}
    frontier: list[tuple[int, int, int, World, list[Action]]] = []

    def push(world: World, route: list[Action]) -> None:
        left = goal.estimate(world)
        if len(route) + left <= limit:
            heappush(frontier, (len(route) + left, left, next(order), world, route))

    push(start, [])
    while frontier:
        _, left, _, world, route = heappop(frontier)
        if left == 0:
            return route
        if len(best) > most_worlds:
            raise OutOfReach
        for action in applicable(world):
            after = apply(world, action)
            key = tuple(after.values())
            if len(route) + 1 < best.get(key, inf):
                best[key] = len(route) + 1
                push(after, [*route, action])
    return None

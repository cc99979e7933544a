"""Plans from any state of an ALFWorld game, by trying each way to run the visits that are left.

The engine's own planner can take many seconds for one state, too long to ask at every turn.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple

Fact = tuple[str, ...]
"""A predicate and its arguments, such as ("inreceptacle", "mug 1", "desk 2")."""


class Treatment(NamedTuple):
    action: str
    needs: str
    appliance: str


TREATMENTS = {
    "isclean": Treatment("cleanobject", "cleanable", "sinkbasintype"),
    "ishot": Treatment("heatobject", "heatable", "microwavetype"),
    "iscool": Treatment("coolobject", "coolable", "fridgetype"),
}


class Goal(NamedTuple):
    """Put `copies` of `item`, in `condition`, in one `target`. With `lamp`: hold one by a lit `target`."""

    item: str
    target: str
    copies: int = 1
    condition: str | None = None
    lamp: bool = False


class Visit(NamedTuple):
    place: str
    command: str | None
    inside: bool = False


def uncommented(pddl: str) -> str:
    return re.sub(";.*", "", pddl)


def read_goal(problem: str) -> Goal | None:
    goal = uncommented(problem).lower().partition("(:goal")[2]
    items = re.findall(r"\(objecttype\s+\S+\s+(\w+)", goal)
    targets = re.findall(r"\(receptacletype\s+\S+\s+(\w+)", goal)
    if "(istoggled" in goal and len(items) == 2:
        return Goal(item=items[1], target=items[0], lamp=True)
    if len(set(items)) != 1 or len(set(targets)) != 1 or len(items) > 2:
        return None
    return Goal(items[0], targets[0], len(items), next((c for c in TREATMENTS if f"({c}" in goal), None))


def plan(goal: Goal, facts: Iterable[Fact], templates: Mapping[str, str]) -> list[str] | None:
    """The commands of the shortest way found, or None if there is none. `templates` is keyed by action."""
    room = _Room(facts, templates)
    ways = room.ways_to_look(goal) if goal.lamp else room.ways_to_place(goal)
    return min(map(room.commands, ways), key=lambda commands: (len(commands), commands), default=None)


class _Room:
    def __init__(self, facts: Iterable[Fact], templates: Mapping[str, str]) -> None:
        self.facts = set(facts)
        self.templates = templates
        self.related: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for fact in sorted(self.facts):
            if len(fact) == 3:
                self.related[fact[0], fact[1]].append(fact[2])
        self.places = sorted({fact[1] for fact in self.facts if fact[0] == "receptacleatlocation"})
        self.here = next(fact[2] for fact in self.facts if fact[0] == "atlocation")
        self.held = next((fact[2] for fact in self.facts if fact[0] == "holds"), None)

    def ways_to_look(self, goal: Goal) -> Iterator[list[Visit]]:
        for item, lamp in product(self._objects(goal.item), self._objects(goal.target)):
            if ("toggleable", lamp) not in self.facts:
                continue
            switch = None if ("istoggled", lamp) in self.facts else self._say("toggleobject", lamp)
            for free, fetch, place in product(self._free_hand(item), self._fetch(item), self._holders(lamp)):
                yield [*free, *fetch, Visit(place, switch)]

    def ways_to_place(self, goal: Goal) -> Iterator[list[Visit]]:
        for target in self._places(goal.target):
            items = self._objects(goal.item)
            left = [item for item in items if not self._delivered(item, target, goal.condition)]
            for order in permutations(left, max(0, goal.copies - (len(items) - len(left)))):
                if not order:
                    yield []
                elif self.held not in order[1:] and ("cancontain", goal.target, goal.item) in self.facts:
                    stages = [self._free_hand(order[0])]
                    for item in order:
                        put = Visit(target, self._say("putobject", item, target), inside=True)
                        stages += [self._fetch(item), self._treat(item, goal.condition), [[put]]]
                    for way in product(*stages):
                        yield [visit for stage in way for visit in stage]

    def commands(self, visits: Sequence[Visit]) -> list[str]:
        here, opened, commands = self.here, set[str](), []
        for place, command, inside in visits:
            # Receptacles can share a spot, and the game refuses a walk to where one stands.
            if here not in (spots := self.related["receptacleatlocation", place]):
                here = spots[0]
                commands.append(self._say("gotolocation", place=place))
            shut = ("openable", place) in self.facts and ("opened", place) not in self.facts
            if inside and shut and place not in opened:
                opened.add(place)
                commands.append(self._say("openobject", place=place))
            if command:
                commands.append(command)
        return commands

    # Each of the next three lists the alternatives for one stage: [[]] if it is done, [] if it cannot be.

    def _free_hand(self, item: str) -> list[list[Visit]]:
        if self.held is None or self.held == item:
            return [[]]
        kinds = self.related["objecttype", self.held]
        takers = [fact[1] for fact in self.facts if fact[0] == "cancontain" and fact[2] in kinds]
        return [[Visit(p, self._say("putobject", self.held, p), inside=True)] for p in self._places(*takers)]

    def _fetch(self, item: str) -> list[list[Visit]]:
        if item == self.held:
            return [[]]
        sources = self._holders(item) if ("pickupable", item) in self.facts else []
        return [[Visit(p, self._say("pickupobject", item, p), inside=True)] for p in sources]

    def _treat(self, item: str, condition: str | None) -> list[list[Visit]]:
        if condition is None or (condition, item) in self.facts:
            return [[]]
        action, needs, appliance = TREATMENTS[condition]
        places = self._places(appliance) if (needs, item) in self.facts else []
        return [[Visit(p, self._say(action, item, p))] for p in places]

    def _delivered(self, item: str, target: str, condition: str | None) -> bool:
        return target in self._holders(item) and (condition is None or (condition, item) in self.facts)

    def _objects(self, kind: str) -> list[str]:
        return [fact[1] for fact in self.facts if fact[0] == "objecttype" and fact[2] == kind]

    def _places(self, *kinds: str) -> list[str]:
        return [p for p in self.places if any(("receptacletype", p, kind) in self.facts for kind in kinds)]

    def _holders(self, item: str) -> list[str]:
        return [place for place in self.related["inreceptacle", item] if place in self.places]

    def _say(self, action: str, item: str = "", place: str = "") -> str:
        return self.templates[action].format(o=item, r=place)

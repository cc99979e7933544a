"""The four-action BlocksWorld domain: worlds, facts and what an action does."""

from collections.abc import Iterable, Sequence

World = dict[str, str]
"""Each block, in sorted order, and what carries it: another block, TABLE or HAND."""
Fact = tuple[str, ...]
"""As in PDDL: ("on", x, y), ("ontable", x), ("clear", x), ("holding", x) or ("handempty",)."""
Action = tuple[str, ...]
"""("pickup", x), ("putdown", x), ("stack", x, y) or ("unstack", x, y)."""
Problem = tuple[tuple[Fact, ...], tuple[Fact, ...]]
"""The start's facts and the goal's."""

TABLE, HAND = "the table", "your hand"


def placements(facts: Iterable[Sequence[str]]) -> World:
    """Where the facts put blocks. A complete set of facts gives a whole world."""
    carriers = {"ontable": TABLE, "holding": HAND}
    placing = (fact for fact in facts if fact[0] == "on" or fact[0] in carriers)
    return dict(sorted((fact[1], carriers.get(fact[0], fact[-1])) for fact in placing))


def placing_facts(world: World) -> list[Fact]:
    """The facts that say where each block is. The others follow from them."""
    verbs = {TABLE: "ontable", HAND: "holding"}
    return [
        (verbs[under], block) if under in verbs else ("on", block, under) for block, under in world.items()
    ]


def facts(world: World) -> set[Fact]:
    true = {*placing_facts(world), *(("clear", block) for block in clear_blocks(world))}
    return true if held_block(world) else true | {("handempty",)}


def held_block(world: World) -> str | None:
    return next((block for block, under in world.items() if under == HAND), None)


def clear_blocks(world: World) -> list[str]:
    covered = set(world.values())
    return [block for block, under in world.items() if under != HAND and block not in covered]


def applicable(world: World) -> list[Action]:
    clear = clear_blocks(world)
    if held := held_block(world):
        return [("putdown", held), *(("stack", held, block) for block in clear)]
    return [lifting(world, block) for block in clear]


def lifting(world: World, block: str) -> Action:
    return ("pickup", block) if world[block] == TABLE else ("unstack", block, world[block])


def apply(world: World, action: Action) -> World:
    """The world after an applicable action."""
    verb, block = action[:2]
    return world | {block: action[2] if verb == "stack" else TABLE if verb == "putdown" else HAND}


def refusal(world: World, action: Action) -> str | None:
    """Why the action cannot be taken, if it cannot."""
    verb, block, *other = action
    held = held_block(world)
    if verb in ("pickup", "unstack"):
        if held:
            return f"you are already holding {held}"
        source = other[0] if other else TABLE
        if world[block] != source:
            return f"{block} is on {world[block]}, not on {source}"
        return _covered(world, block)
    if held != block:
        return f"you are not holding {block}"
    if other == [block]:
        return "a block cannot go on itself"
    return _covered(world, other[0]) if other else None


def _covered(world: World, block: str) -> str | None:
    return next((f"{top} is on top of {block}" for top, under in world.items() if under == block), None)

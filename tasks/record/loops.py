"""Which turns of an episode go in circles."""

from collections.abc import Callable, Sequence
from typing import Protocol

StateAction = tuple[str, str]
"""The state before an action, and the action. None stands for a turn that met a fault, and is left out."""


class _Turn(Protocol):
    member: str
    state: str
    action: str
    fault: bool


def loops_in(turns: Sequence[_Turn]) -> list[bool]:
    return _by_member(loop_turns, turns)


def repeats_in(turns: Sequence[_Turn]) -> list[bool]:
    return _by_member(repeat_turns, turns)


def _by_member(
    marking: Callable[[Sequence[StateAction | None]], list[bool]], turns: Sequence[_Turn]
) -> list[bool]:
    """Each member has its own sequence of steps."""
    steps: dict[str, list[StateAction | None]] = {}
    for turn in turns:
        steps.setdefault(turn.member, []).append(None if turn.fault else (turn.state, turn.action))
    if len(steps) == 1:
        return marking(*steps.values())
    marks = {member: iter(marking(own)) for member, own in steps.items()}
    return [next(marks[turn.member]) for turn in turns]


def loop_turns(steps: Sequence[StateAction | None]) -> list[bool]:
    """Mark the turns that repeat, step for step, the cycle just before them (TIDE's loops)."""
    marks = iter(_loop_turns([*filter(None, steps)]))
    return [bool(step) and next(marks) for step in steps]


def _loop_turns(steps: Sequence[StateAction]) -> list[bool]:
    first_revisit = _first_revisits([state for state, _ in steps])
    marks = [False] * len(steps)
    start = 0
    while (end := first_revisit[start]) < len(steps):
        if steps[end][0] != steps[start][0]:
            start += 1
            continue
        # The comparison costs what the jump to `end` saves, which keeps the scan linear.
        length = end - start
        if steps[start:end] == steps[end : end + length]:
            marks[end : end + length] = [True] * length
        start = end
    return marks


def repeat_turns(steps: Sequence[StateAction | None]) -> list[bool]:
    """Mark the turns whose action was tried in the same state at any earlier time."""
    first_try: dict[StateAction, int] = {}
    return [
        step is not None and first_try.setdefault(step, index) < index for index, step in enumerate(steps)
    ]


def _first_revisits(states: Sequence[str]) -> list[int]:
    """For each start, where a state first comes up a second time; `len(states)` for never."""
    never = len(states)
    revisits = [never] * (never + 1)
    next_visit: dict[str, int] = {}
    for index in reversed(range(never)):
        revisits[index] = min(revisits[index + 1], next_visit.get(states[index], never))
        next_visit[states[index]] = index
    return revisits

"""How success recovers after the world first changes by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from tidegauge.tasks.record import Episode, Turn

WINDOW = 3


@dataclass(frozen=True, slots=True)
class Change:
    """An episode's first change, and the refusals in equally many turns on either side of it."""

    turn: int
    """The turn after which the world changed."""
    window: int
    """0 if the episode ended there, so that the controller never met the change."""
    refused_before: int
    refused_after: int


def first_change(episode: Episode) -> Change | None:
    turns = episode.turns
    at = next((number for number, turn in enumerate(turns, start=1) if turn.shifted), None)
    if at is None:
        return None
    window = min(WINDOW, at, len(turns) - at)
    return Change(at, window, _refused(turns[at - window : at]), _refused(turns[at : at + window]))


def _refused(turns: Sequence[Turn]) -> int:
    return sum(not turn.valid and not turn.unreadable for turn in turns)

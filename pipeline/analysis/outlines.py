"""What the report needs to know of every episode, to list its loops and to choose those that it shows."""

from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import NamedTuple

from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.facts import Facts
from tidegauge.pipeline.store.run_files.labels import Label
from tidegauge.tasks.record.episode import Episode, Turn
from tidegauge.tasks.record.loops import loops_in


class Lap(NamedTuple):
    """One more time round a loop."""

    actions: tuple[str, ...]
    """In the rotation that sorts first, so that a loop is the same wherever it was entered."""
    turn: int


class Outline(NamedTuple):
    """Like a score, it holds none of the episode's long texts."""

    size: int
    """Of its record, less the images."""
    image_sizes: list[int]
    laps: list[Lap]
    labels: list[Label]


def outline_of(facts: Facts, stored_size: int, labels: list[Label]) -> Outline:
    episode, image_sizes = facts.episode, [*map(len, facts.episode.images)]
    went_round = [*laps(episode, facts.loops)] if any(facts.all_loops) and episode.ending != "error" else []
    return Outline(stored_size - sum(image_sizes), image_sizes, went_round, labels)


def laps(episode: Episode, loops: Sequence[bool]) -> Iterator[Lap]:
    """Each member's. A subagent's are at the turn that started it."""
    lines = [zip(episode.turns, loops, count(1))]
    lines += [zip(each.turns, loops_in(each.turns), repeat(each.turn)) for each in episode.subagents]
    for line in lines:
        for own in grouped(
            (step for step in line if not step[0].fault), lambda step: step[0].member
        ).values():
            yield from _laps(own)


def _laps(steps: Sequence[tuple[Turn, bool, int]]) -> Iterator[Lap]:
    """A lap is as long as the way back to its first state, since a cycle meets no state twice."""
    last_visit: dict[str, int] = {}
    end = 0
    for at, (turn, looping, number) in enumerate(steps):
        if looping and at >= end:
            end = 2 * at - last_visit[turn.state]
            actions = tuple(each.action for each, *_ in steps[at:end])
            yield Lap(min(actions[n:] + actions[:n] for n in range(len(actions))), number)
        last_visit[turn.state] = at

"""What several metrics need to know of an episode, each worked out once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise, zip_longest
from math import nan

from tidegauge.controllers.parsing import holds_several_actions
from tidegauge.pipeline.analysis.metrics.intervals import Counts
from tidegauge.pipeline.analysis.metrics.score import Area
from tidegauge.tasks.cleaning import cleaned
from tidegauge.tasks.record import Episode, Turn

TURNS_AROUND_A_CHANGE = 3


class Facts:
    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.turns = episode.turns
        self.success = None if episode.ending == "error" else episode.success
        self.solve_turn = len(self.turns) if self.success and self.turns else None
        self.loops, self.repeats = episode.loop_marks(), episode.repeat_marks()
        self.progress = [episode.opening_progress, *(turn.progress for turn in self.turns)]
        self.change = next((number for number, turn in enumerate(self.turns, 1) if turn.shifted), 0)
        """The turn after which the world first changed by itself, or 0."""
        self.turns_after_change = len(self.turns) - self.change if self.change else 0

    def share(self, marked: Callable[[Turn], object], turns: Sequence[Turn] | None = None) -> Counts:
        return share_of([bool(marked(turn)) for turn in (self.turns if turns is None else turns)])

    def success_area(self, start: int = 0) -> Area | float:
        if self.success and not self.turns:  # A log may hold the verdict alone.
            return nan
        return Area(((self.solve_turn, 1.0),) if self.solve_turn else (), start)

    def progress_area(self) -> Area | None:
        """Under the best progress so far. None where turns were played and no progress was recorded."""
        if self.turns and all(progress is None for progress in self.progress):
            return None
        best, rises = 0.0, []
        for turn, progress in enumerate(self.progress):
            if progress is not None and progress > best:
                rises.append((turn, progress - best))
                best = progress
        return Area(tuple(rises))

    def overrun_turns(self) -> int | None:
        """After it was solved for good, not counting the finish and one verifying test."""
        if not self.success or self.progress[-1] != 1:
            return None
        solved_at = len(self.turns)
        while solved_at > 0 and self.progress[solved_at - 1] == 1:
            solved_at -= 1
        kinds = [turn.kind for turn in self.turns[solved_at:]]
        return len(kinds) - ("finish" in kinds or "give_up" in kinds) - ("test" in kinds)

    def replies_with_several_actions(self) -> Counts:
        """Those of which only one was played. The turns that play further tool calls make no call."""
        played = {
            id(turn.calls[-1])
            for turn, after in zip_longest(self.turns, self.turns[1:])
            if turn.calls
            and turn.calls[-1].reply.tool_calls
            and (turn.call_number or (after and not after.calls))
        }
        calls = (call for call in self.episode.calls() if call.purpose in ("act", "retry"))
        return share_of([id(call) not in played and holds_several_actions(call.reply) for call in calls])

    def unverified_finishes(self) -> list[bool]:
        verified, finishes = False, []
        for turn in self.turns:
            verified = bool(turn.passed) or (verified and not turn.changed)
            if turn.kind == "finish" and turn.changed is not None:
                finishes.append(not verified)
        return finishes

    def effective_patches(self) -> list[bool]:
        steps = zip(self.turns, pairwise(self.progress), strict=True)
        return [b > a for turn, (a, b) in steps if turn.kind == "patch" and a is not None and b is not None]

    def repeated_failures(self) -> list[bool]:
        """By which tests failed and with what error. Tracebacks are left out, since a patch moves them."""
        failures = (
            {(each.test, cleaned(each.error or "")) for each in turn.tests if each.outcome == "failed"}
            for turn in self.turns
            if turn.passed is False
        )
        return [earlier == later for earlier, later in pairwise(failures)]

    def unreadable_directives(self) -> Counts | None:
        unreadable = sum(
            any(note.source == "supervisor:unreadable" for note in turn.notes)
            for turn in self.turns
            if turn.notes
        )
        return (
            (unreadable, sum(call.role == "model" for call in self.episode.calls()))
            if self.supervised
            else None
        )

    def refused_near_change(self, after: bool) -> Counts | None:
        """In equally many turns on either side of the change."""
        at, reach = self.change, min(TURNS_AROUND_A_CHANGE, self.change, self.turns_after_change)
        return (
            self.share(refused, self.turns[at : at + reach] if after else self.turns[at - reach : at])
            if reach
            else None
        )

    @cached_property
    def supervised(self) -> bool:
        return any(call.role == "worker" or call.purpose == "supervise" for call in self.episode.calls())


def share_of(marks: Sequence[bool]) -> Counts:
    return sum(marks), len(marks)


def refused(turn: Turn) -> bool:
    return not turn.valid and not turn.unreadable

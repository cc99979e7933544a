"""One episode, boiled down to the numbers that the metrics need."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tidegauge.pipeline.metrics.control import Control, control
from tidegauge.pipeline.metrics.interventions import Interventions, interventions
from tidegauge.pipeline.metrics.recovery import Change, first_change
from tidegauge.tasks.loops import loop_turns, repeat_turns
from tidegauge.tasks.record import Ending, Episode, Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """Holds none of the episode's texts, and answers for any horizon."""

    task_id: str
    repeat: int
    task_hash: str | None
    task_kind: str | None = None
    ending: Ending
    success: bool | None
    """None when unscored."""
    usage: Usage
    turns: int
    loop_turns: int
    repeat_turns: int
    invalid_actions: int
    format_errors: int
    truncations: int
    loop_turns_by_kind: dict[str, int]
    """Every kind of action that the episode used, looping or not."""
    progress_gains: tuple[tuple[int, float], ...] | None
    """Each turn at which the best progress so far rose, and by how much. None where none is recorded."""
    overrun_turns: int | None
    control: Control | None = None
    interventions: Interventions | None = None
    change: Change | None = None

    @property
    def scored(self) -> bool:
        return self.success is not None

    @property
    def solve_turn(self) -> int | None:
        # An imported success may have no action at all, and the curve still starts at zero.
        return max(self.turns, 1) if self.success else None

    def auv(self, horizon: int) -> float:
        return 0.0 if self.solve_turn is None else _area_after(self.solve_turn, horizon)

    @property
    def turns_after_change(self) -> int:
        return self.turns - self.change.turn if self.change else 0

    def recovery_auv(self, horizon: int) -> float:
        """AUV with the clock started at the first change, over the turns that were left."""
        left = horizon - self.change.turn if self.change else 0
        return _area_after(self.turns_after_change, left) if self.success and left > 0 else 0.0

    def progress_auv(self, horizon: int) -> float:
        return sum(gain * _area_after(turn, horizon) for turn, gain in self.progress_gains or ())


def score(episode: Episode) -> Score:
    turns = episode.turns
    steps = [(turn.state, turn.action) for turn in turns]
    loops = loop_turns(steps)
    by_kind: Counter[str] = Counter()
    for turn, looping in zip(turns, loops, strict=True):
        if turn.kind:
            by_kind[turn.kind] += looping
    success = None if episode.ending == "error" else episode.success
    return Score(
        task_id=episode.task_id,
        repeat=episode.repeat,
        task_hash=episode.task_hash,
        task_kind=episode.task_kind,
        control=control(episode),
        interventions=interventions(episode),
        change=first_change(episode),
        ending=episode.ending,
        success=success,
        usage=episode.usage,
        turns=len(turns),
        loop_turns=sum(loops),
        repeat_turns=sum(repeat_turns(steps)),
        invalid_actions=sum(not turn.valid and not turn.unreadable for turn in turns),
        format_errors=sum(turn.unreadable and not turn.truncated for turn in turns),
        truncations=sum(turn.truncated for turn in turns),
        loop_turns_by_kind=dict(by_kind),
        progress_gains=_progress_gains(episode),
        overrun_turns=_overrun_turns(episode) if success else None,
    )


def by_task(scores: Iterable[Score]) -> dict[str, list[Score]]:
    """Gather each task's repeats."""
    tasks = defaultdict(list)
    for each in scores:
        tasks[each.task_id].append(each)
    return dict(tasks)


def _area_after(turn: int, horizon: int) -> float:
    """The area, by trapezoids, under a curve that rises from 0 to 1 at `turn`, as a share of the whole."""
    return min(max(horizon - turn + 0.5, 0.0) / horizon, 1.0)


def _progress_by_turn(episode: Episode) -> list[float | None]:
    return [episode.opening_progress, *(turn.progress for turn in episode.turns)]


def _progress_gains(episode: Episode) -> tuple[tuple[int, float], ...] | None:
    history = _progress_by_turn(episode)
    if all(progress is None for progress in history):
        return None
    best, gains = 0.0, []
    for turn, progress in enumerate(history):
        if progress is not None and progress > best:
            gains.append((turn, progress - best))
            best = progress
    return tuple(gains)


def _overrun_turns(episode: Episode) -> int | None:
    history = _progress_by_turn(episode)
    if history[-1] != 1:
        return None
    solved_at = len(episode.turns)
    while solved_at > 0 and history[solved_at - 1] == 1:
        solved_at -= 1
    kinds = [turn.kind for turn in episode.turns[solved_at:]]
    return len(kinds) - ("finish" in kinds or "give_up" in kinds) - ("test" in kinds)

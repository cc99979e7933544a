"""The loops that cost a sweep the most turns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tidegauge.pipeline.analysis.behaviour.examples import Example
from tidegauge.pipeline.analysis.run_result import RunResult

MOST_LOOPS = 8


class Loop(NamedTuple):
    actions: tuple[str, ...]
    turns: int
    episodes: int
    run: RunResult
    """The run that spent the most turns in it."""
    run_turns: int
    example: Example
    """The first lap of that run's episode that went round most often."""


def commonest_loops(runs: Sequence[RunResult]) -> list[Loop]:
    """Baselines count only where no run uses a model: a random walk's loops would bury the agent's."""
    laps = defaultdict(list)
    for run in [run for run in runs if run.uses_model] or runs:
        for episode, outline in run.outlines.items():
            for actions, turn in outline.laps:
                laps[actions].append((run, Example(*episode, turn)))
    costliest = sorted(laps, key=lambda actions: -len(actions) * len(laps[actions]))
    return [_loop(actions, laps[actions]) for actions in costliest[:MOST_LOOPS]]


def _loop(actions: tuple[str, ...], laps: Sequence[tuple[RunResult, Example]]) -> Loop:
    episodes = defaultdict(list)
    for run, lap in laps:
        episodes[run, lap.task_id, lap.repeat].append(lap)
    [(most, own_laps)] = Counter(run for run, _ in laps).most_common(1)
    example, *_ = max((own for (run, _, _), own in episodes.items() if run is most), key=len)
    return Loop(actions, len(laps) * len(actions), len(episodes), most, own_laps * len(actions), example)

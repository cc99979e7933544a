"""The loops that cost a sweep the most turns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tidegauge.pipeline.views.report.reading import Lap, ReadRun

MOST_LOOPS = 8


class Loop(NamedTuple):
    actions: tuple[str, ...]
    turns: int
    episodes: int
    run: ReadRun
    """The run that spent the most turns in it."""
    run_turns: int
    example: Lap
    """The first lap of that run's episode that went round most often."""


def commonest_loops(runs: Sequence[ReadRun]) -> list[Loop]:
    """Baselines count only where no run uses a model: a random walk's loops would bury the agent's."""
    alike = defaultdict(list)
    for run in [run for run in runs if run.result.uses_model] or runs:
        for lap in run.laps:
            alike[lap.actions].append(lap)
    costliest = sorted(alike.values(), key=lambda laps: -len(laps) * len(laps[0].actions))
    return [_loop(laps, runs) for laps in costliest[:MOST_LOOPS]]


def _loop(laps: Sequence[Lap], runs: Sequence[ReadRun]) -> Loop:
    actions = laps[0].actions
    [(run, run_laps)] = Counter(lap.place.run for lap in laps).most_common(1)
    [(place, _)] = Counter(lap.place for lap in laps if lap.place.run == run).most_common(1)
    return Loop(
        actions,
        turns=len(laps) * len(actions),
        episodes=len({lap.place for lap in laps}),
        run=runs[run],
        run_turns=run_laps * len(actions),
        example=next(lap for lap in laps if lap.place == place),
    )

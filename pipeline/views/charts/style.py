"""How a run looks in every figure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegauge.pipeline.analysis.run_result import RunResult

# Okabe and Ito's colour-blind safe palette, less the yellow that fades on white and the black of baselines.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
"""One more than there are colours, so that 42 runs get 42 different pairs."""
GREYS = ("#333333", "#777777", "#999999")
DASHES = ((5.0, 2.0), (2.0, 1.5), (6.0, 1.5, 1.5, 1.5), (9.0, 3.0))
# Each task set brings its own horizon, so that is no part of the agent either.
_NOT_THE_AGENT = ("task", "max_turns", "horizon")


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str = ""
    dashes: tuple[float, ...] = ()


def style_of(run: RunResult, among: Sequence[RunResult]) -> Style:
    """Baselines are grey and dashed. Runs that differ only in their task set look alike."""
    peers = {other.folder: other for other in [*among, run] if other.uses_model == run.uses_model}
    agents = _agents(peers.values())
    place = list(dict.fromkeys(agents.values())).index(agents[run.folder])
    if run.uses_model:
        return nth_style(place)
    return Style(GREYS[place % len(GREYS)], dashes=DASHES[place % len(DASHES)])


def nth_style(place: int) -> Style:
    return Style(COLOURS[place % len(COLOURS)], marker=MARKERS[place % len(MARKERS)])


def _agents(runs: Iterable[RunResult]) -> dict[Path, tuple[str, int]]:
    """Who plays in each run: its settings, and a number that parts equal settings on one task set."""
    seen: Counter[tuple[str, str]] = Counter()
    agents = {}
    for run in runs:
        settings = repr([item for item in run.columns.items() if item[0].split(".")[0] not in _NOT_THE_AGENT])
        agents[run.folder] = settings, seen[run.task_set, settings]
        seen[run.task_set, settings] += 1
    return agents

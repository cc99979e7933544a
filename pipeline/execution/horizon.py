"""`max_turns=auto`: the horizon grows in stages while the success curve still rises."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import ceil
from pathlib import Path

from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.spec.plan import PlannedRun
from tidegauge.pipeline.spec.settings import Growth
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.common.seeds import digest

FACTOR = 1.5


def catch_up(runs: Mapping[Path, PlannedRun]) -> None:
    """A later launch starts at the horizon that an earlier one reached."""
    for _, group in _groups(runs):
        stored = [RunFolder(path).manifest.definition for path in group if (path / "run.json").exists()]
        planned = [run.definition for run in group.values()]
        _set_horizon(group, max(each.config["max_turns"] for each in stored + planned))


def grow(runs: Mapping[Path, PlannedRun]) -> list[str]:
    """Extend all the runs on a task set together, if any one of them still rises. Says what was extended."""
    news = []
    for growth, group in _groups(runs):
        first = next(iter(group.values()))
        horizon = first.spec.budget.max_turns
        if horizon < (growth.cap or 0) and any(_rises(path, horizon, growth.rise) for path in group):
            _set_horizon(group, longer := min(ceil(horizon * FACTOR), growth.cap or 0))
            news.append(
                f"{first.definition.choices['task']}: still rising at {horizon} turns, going on to {longer}."
            )
    return news


def _groups(runs: Mapping[Path, PlannedRun]) -> Iterator[tuple[Growth, dict[Path, PlannedRun]]]:
    groups: defaultdict[str, dict[Path, PlannedRun]] = defaultdict(dict)
    for path, run in runs.items():
        groups[digest(run.spec.task, run.spec.growth and vars(run.spec.growth))][path] = run
    for group in groups.values():
        if growth := next(iter(group.values())).spec.growth:
            yield growth, group


def _set_horizon(group: Mapping[Path, PlannedRun], horizon: int) -> None:
    for run in group.values():
        run.spec.budget.max_turns = run.definition.config["max_turns"] = horizon


def _rises(path: Path, horizon: int, least: float) -> bool:
    """Whether episodes are still open, and enough were solved in the last third, which a stage adds."""
    scores = [each for each in map(score, RunFolder(path).episodes()) if each.scored]
    late = sum((each.solve_turn or 0) > horizon / FACTOR for each in scores)
    return any(each.ending == "max_turns" for each in scores) and late > 0 and late >= least * len(scores)

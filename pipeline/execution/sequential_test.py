"""`looks=N`: two runs are played in stages, until they differ or the tasks run out."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from tidegauge.pipeline.analysis.comparisons.contrast import Contrast, Match
from tidegauge.pipeline.analysis.run_result import measure
from tidegauge.pipeline.spec.plan import PlannedRun
from tidegauge.pipeline.spec.run import Looks
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.common.errors import UserError


def catch_up(runs: Mapping[Path, PlannedRun]) -> None:
    """A later launch starts at the look that an earlier one reached."""
    planned = {RunFolder(path): run.looks for path, run in runs.items() if run.looks}
    partners = {folder.manifest.definition.identity for folder in planned if folder.exists}
    reached = [
        stored.reached
        for folder, looks in planned.items()
        if folder.exists and (stored := folder.manifest.looks) and same_plan(stored, looks)
        if stored.partner in (looks.partner, *partners)
    ]
    if planned and not reached and all(folder.was_shown for folder in planned):
        raise UserError(
            "These two runs have already been compared, so their looks can no longer be planned. "
            "Choose another name and seed, or leave out `looks` to extend them as exploratory."
        )
    _move_to(runs, max(reached, default=1))


def take(runs: Mapping[Path, PlannedRun]) -> tuple[bool, str]:
    """Look at the episodes so far. Returns whether to play on, and what to tell the user."""
    looks = next(run.looks for run in runs.values() if run.looks)
    found = Contrast([Match(*(measure(RunFolder(path)) for path in runs))]).difference(looks.metric)
    said = f"Look {looks.reached} of {looks.count}, after {looks.tasks_so_far:,} of {looks.tasks:,} tasks"
    if found and found.verdict != "inconclusive":
        return False, f"{said}: the runs differ in {looks.metric}, so the comparison stops here."
    if looks.reached == looks.count:
        return False, f"{said}: no difference in {looks.metric} is shown."
    _move_to(runs, looks.reached + 1)
    return True, f"{said}: not decided yet."


def same_plan(a: Looks, b: Looks) -> bool:
    """An edit that changes no episode still changes the partner's identity."""
    return replace(a, reached=b.reached, partner=b.partner) == b


def _move_to(runs: Mapping[Path, PlannedRun], look: int) -> None:
    for run in runs.values():
        run.looks = run.looks and replace(run.looks, reached=look)

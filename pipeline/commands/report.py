"""`tidegauge report`: every view anew, from the stored episodes of one sweep or of several."""

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from tidegauge.pipeline import publish
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.commands import Arg, Horizon, Metrics, Mlflow, Status
from tidegauge.pipeline.execution.gateway_runs import finish_runs
from tidegauge.pipeline.processes import terminate_like_ctrl_c
from tidegauge.pipeline.scoring import score_runs
from tidegauge.pipeline.spec.custom_metric import metrics_named
from tidegauge.pipeline.spec.settings import MlflowOptions
from tidegauge.pipeline.store.joining import join
from tidegauge.pipeline.store.ownership import check_ours, holds_a_sweep
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import Tracker, tracking
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.errors import UserError


def report(
    paths: Annotated[Sequence[Path], Arg("SWEEP", "a sweep's folder; several are joined")],
    horizon: Horizon = None,
    out: Annotated[
        Path | None, Arg("--out DIR", "build in this new folder, and leave the sweeps as they are")
    ] = None,
    metrics: Metrics = (),
    mlflow: Mlflow = True,
) -> Status:
    """Rebuild a sweep's tables and pictures, or join sweeps.

    The horizon is each run's own, by default.
    """
    custom = metrics_named([*metrics])
    sources = [SweepFolder.existing(path) for path in dict.fromkeys(map(_resolved, paths))]
    if out is None and len(sources) > 1:
        raise UserError("Several sweeps are joined into a new one. Name its folder with --out.")
    sweep = SweepFolder(_resolved(out)) if out else sources[0]
    if out:
        _check_vacant(sweep, sources)
    try:
        with terminate_like_ctrl_c(), sweep.locked():
            if out:
                _join(sources, sweep)
            finish_runs(sweep)
            if not sweep.runs():
                raise UserError(f"No call was answered in {sweep.path}, so there is nothing to report.")
            with tracking(_mlflow_options(sweep, mlflow), sweep) as tracker:
                failures = score_runs(sweep.runs(), custom)
                return Status.of(complete=_publish(sweep, horizon, tracker) and not failures)
    except OSError as error:
        place = error.filename or sweep.path
        raise UserError(f"Cannot write {place}: {error.strerror}. --out builds in another folder.") from error


def rebuild(sweep: SweepFolder, mlflow: bool) -> None:
    """For a command that holds the sweep's lock."""
    with tracking(_mlflow_options(sweep, mlflow), sweep) as tracker:
        _publish(sweep, None, tracker)


def _resolved(path: Path) -> Path:
    """So that `.` has a name and a parent, and one sweep typed in two ways is one."""
    return path.expanduser().resolve()


def _check_vacant(out: SweepFolder, sources: Sequence[SweepFolder]) -> None:
    if any(out.path.is_relative_to(source.path) for source in sources):
        raise UserError(f"--out {out.path} lies in a sweep that it would copy. Name a new folder beside it.")
    check_ours(out.path)
    if holds_a_sweep(out.path) or any(out.path.glob("runs/*")):
        raise UserError(f"--out {out.path} is in use, and nothing is overwritten. Name a new folder.")


def _join(sources: Sequence[SweepFolder], out: SweepFolder) -> None:
    with ExitStack() as stack:
        for source in sources:
            # A folder that is read-only cannot be locked.
            if os.access(source.path, os.W_OK):
                stack.enter_context(source.locked())
            finish_runs(source)
        for note in join(sources, out):
            say(note)


def _mlflow_options(sweep: SweepFolder, enabled: bool) -> MlflowOptions:
    """The stored address is not used: a sweep from elsewhere must not choose where its episodes are sent."""
    stored = sweep.runs()[-1].manifest.definition.config.get("mlflow", {})
    return MlflowOptions(enabled=enabled, tracking_uri=None, experiment=stored.get("experiment", "tidegauge"))


def _publish(sweep: SweepFolder, horizon: int | None, tracker: Tracker | None) -> bool:
    folders = sweep.runs()
    runs = analyse(folders, horizon=horizon) or analyse(folders, [each.path for each in folders], horizon)
    if any(run.horizon != run.columns["max_turns"] for run in runs):
        for run in runs:
            _mark_rescored(run)
    command = ["tidegauge", "report", str(sweep.path), *([f"--horizon={horizon}"] if horizon else [])]
    publish.results(sweep, runs, tracker, shlex.join(command))
    if incomplete := [run.label for run in runs if not run.complete]:
        say(f"Episodes are missing, or ended in error, in: {'; '.join(incomplete)}.", "yellow")
    return not incomplete


def _mark_rescored(run: RunResult) -> None:
    run.columns["horizon"] = run.horizon
    if run.horizon != (own := run.columns["max_turns"]):
        run.warnings.insert(0, f"Rescored at a horizon of {run.horizon} turns, in place of {own}.")

"""Changing a stored sweep, and then building its views anew."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tidegauge.pipeline import publish
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.custom_metrics import apply_custom_metrics
from tidegauge.pipeline.execution.gateway.finishing import finish_runs
from tidegauge.pipeline.processes import terminate_like_ctrl_c
from tidegauge.pipeline.spec.custom_metric import CustomMetric
from tidegauge.pipeline.spec.settings import MlflowOptions
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import Tracker, tracking
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.common.errors import UserError


@contextmanager
def editing(sweep: SweepFolder) -> Iterator[None]:
    """Hold the sweep's lock, with the episodes of a gateway that was killed stored first."""
    with terminate_like_ctrl_c(), sweep.locked():
        finish_runs(sweep)
        yield


def rebuild(
    sweep: SweepFolder, mlflow: bool, horizon: int | None = None, metrics: Sequence[CustomMetric] = ()
) -> bool:
    """Returns whether every planned episode is there and scored. The sweep must be locked."""
    if not sweep.runs():
        raise UserError(f"No call was answered in {sweep.path}, so there is nothing to report.")
    with tracking(_mlflow_options(sweep, mlflow), sweep) as tracker:
        failures = apply_custom_metrics(sweep.runs(), metrics)
        return _publish(sweep, horizon, tracker) and not failures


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

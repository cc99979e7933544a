"""Turning a sweep's stored episodes into all of its views."""

from collections.abc import Sequence

from tidegauge.pipeline.judging.results import RunResult
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import Tracker, TrackingFailure
from tidegauge.pipeline.views.files import write_numbers, write_pictures
from tidegauge.pipeline.views.findings import print_diagnosis
from tidegauge.pipeline.views.table import results_table
from tidegauge.pipeline.views.terminal import Terminal, say


def publish(sweep: SweepFolder, runs: Sequence[RunResult], tracker: Tracker | None, command: str) -> None:
    """Write the files, print the table and log to MLflow. `command` is what would do it all again."""
    try:
        save(sweep, runs)
    finally:
        # Also when the disk is full.
        console = Terminal()
        console.print(results_table(runs, console.width))
    print_diagnosis(runs)
    write_pictures(sweep.path, runs)
    say(f"Results: {sweep.path}  (results.csv, auv.png, figures/, runs/)", stderr=False)
    say(f"Report:  {sweep.path / 'report.html'}", stderr=False)
    if tracker:
        try:
            say(f"MLflow:  {tracker.log(sweep, runs)}", stderr=False)
        except TrackingFailure as failure:
            say(f"Warning: MLflow was not written to ({failure}).", "yellow")
            say(f"The results are safe in the files. This logs them:\n  {command}", "yellow")


def save(sweep: SweepFolder, runs: Sequence[RunResult]) -> None:
    for folder in sweep.runs():
        folder.merge()
    write_numbers(sweep.path, runs)

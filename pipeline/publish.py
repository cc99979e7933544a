"""Turning a sweep's results into all of their views: files, the terminal and MLflow."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import TYPE_CHECKING

from tidegauge.pipeline.analysis.comparisons.findings import Findings, findings
from tidegauge.pipeline.analysis.run_result import RunResult, decision_of
from tidegauge.pipeline.episode.calls.routing import ASKS_FOR
from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import Tracker, TrackingFailure
from tidegauge.pipeline.views.charts.style import style_of
from tidegauge.pipeline.views.files.spending import write_savings
from tidegauge.pipeline.views.files.sweep import figures_job, write_numbers, write_pictures
from tidegauge.pipeline.views.tables.decision import search_table
from tidegauge.pipeline.views.tables.members import members_tables
from tidegauge.pipeline.views.tables.models import models_table
from tidegauge.pipeline.views.terminal import Terminal, say, spent
from tidegauge.pipeline.views.terminal.decision import print_decision
from tidegauge.pipeline.views.terminal.findings import print_findings
from tidegauge.pipeline.views.terminal.results import results_table
from tidegauge.pipeline.views.terminal.tables import print_table
from tidegauge.tasks.common.errors import UserError

if TYPE_CHECKING:  # It brings Hydra and the workers' code, which a command that plays nothing does without.
    from tidegauge.pipeline.execution.launch import Launch

MOST_TEAMS = 4
"""The report and members.csv have the others."""


def results(
    sweep: SweepFolder,
    runs: Sequence[RunResult],
    tracker: Tracker | None,
    command: str,
    painter: Executor | None = None,
) -> None:
    """Write the files, print the table and log to MLflow. `command` is what would do it all again.

    A `painter` draws the figures in another process meanwhile.
    """
    drawing = painter.submit(figures_job(sweep.path, runs)) if painter else None
    found = findings(runs)
    try:
        _save(sweep, runs, found)
    finally:
        # Also when the disk is full.
        console = Terminal()
        console.print(results_table(runs, console.width))
    for table in (*members_tables(runs)[:MOST_TEAMS], *models_table(runs)):
        print_table(table)
        if table.note:
            say(table.note, stderr=False)
    if decision := decision_of(runs):
        print_table(search_table(decision))
        print_findings([claim for claim in found.claims if claim.alarm], ())
    else:
        print_findings(found.claims, runs)
    write_pictures(sweep.path, runs, found, drawing)
    say(f"Results: {sweep.path}  (results.csv, auv.png, figures/, runs/)", stderr=False)
    say(f"Report:  {sweep.path / 'report.html'}", stderr=False)
    if tracker:
        _track(tracker, sweep, runs, command)
    if decision:
        print_decision(decision)


def spending(sweep: SweepFolder, runs: Sequence[RunResult], progress: Progress) -> None:
    if paid := spent(progress):
        say(f"This launch: {paid}.")
    with suppress(OSError):  # `results` reports a full disk, after it has printed the table.
        if savings := write_savings(sweep.path, runs):
            say(savings, stderr=False)


def refuse_false_start(sweep: SweepFolder, runs: Sequence[RunResult], launch: "Launch") -> None:
    """A fault of the set-up that kept anything from being played is a mistake, and gets no table."""
    own, progress = [run for run in runs if run.folder in launch.runs], launch.progress
    lacks_a_setting = any(stop.startswith(ASKS_FOR) for stop in progress.stops[:1])
    is_mistake = lacks_a_setting or (progress.misconfigured and not progress.calls)
    if is_mistake and not any(run.metrics["scored"] for run in own):
        if launch.new_versions or any(run.metrics["episodes"] for run in runs):
            _save(sweep, runs, found := findings(runs))
            if launch.new_versions:
                write_pictures(sweep.path, runs, found)
        raise UserError((progress.stops or [warning for run in own for warning in run.warnings])[0])


def _save(sweep: SweepFolder, runs: Sequence[RunResult], found: Findings) -> None:
    for folder in sweep.runs():
        folder.merge()
    write_numbers(sweep.path, runs, found)


def _track(tracker: Tracker, sweep: SweepFolder, runs: Sequence[RunResult], command: str) -> None:
    try:
        where, problem = tracker.log(sweep, runs, [style_of(run, runs).colour for run in runs])
    except TrackingFailure as failure:
        say(f"Warning: MLflow was not written to ({failure}).", "yellow")
        say(f"The results are safe in the files. This logs them:\n  {command}", "yellow")
        return
    if problem:
        say(f"Warning: MLflow has the runs, but not all of their traces ({problem}).", "yellow")
    say(f"MLflow:  {where}", stderr=False)

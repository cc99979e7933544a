"""The diagnosis under the table: each run's first finding, for a few runs. The report has them all."""

from collections.abc import Sequence
from pathlib import Path

from tidegauge.pipeline.analysis.diagnosis.finding import Finding, show_command
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.terminal import say
from tidegauge.pipeline.views.text import plain

MOST_RUNS = 3


def print_diagnosis(runs: Sequence[RunResult]) -> None:
    diagnosed = [run for run in runs if run.uses_model and run.diagnosis]
    diagnosed.sort(key=lambda run: (not _main(run).settled, _main(run).answered))
    for run in diagnosed[:MOST_RUNS]:
        finding = _main(run)
        say("\n" + plain(f"Diagnosis of {run.label}: {finding.title}"), "bold", stderr=False)
        for line in _lines(run, finding):
            say(f"  {plain(line)}", stderr=False)
    if rest := len(diagnosed[MOST_RUNS:]):
        say(f"\nThe report has findings on {rest} more of the runs.", stderr=False)
    say("", stderr=False)


def _main(run: RunResult) -> Finding:
    return next((each for each in run.diagnosis if each.settled), run.diagnosis[0])


def _lines(run: RunResult, finding: Finding) -> list[str]:
    lines = [f"{finding.evidence} {finding.advice}"]
    if finding.episodes:
        first, *others = finding.episodes
        folder = run.folder.relative_to(Path.cwd()) if run.folder.is_relative_to(Path.cwd()) else run.folder
        lines.append(f"Read: {show_command(folder, *first)}")
        lines += [f"      and then {', '.join(task for task, _ in others)}"] * bool(others)
    if finding.command:
        lines.append(f"Try:  {finding.command}")
    if also := [each.title for each in run.diagnosis if each is not finding]:
        lines.append(f"Also: {'. '.join(also)}.")
    return lines

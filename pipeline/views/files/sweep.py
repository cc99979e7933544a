"""The result files of a sweep and of its runs."""

import dataclasses
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from tidegauge.pipeline.analysis.comparisons.findings import Findings
from tidegauge.pipeline.analysis.memory_by_observability import Summary, memory_by_observability
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.store.lines import replace
from tidegauge.pipeline.views.charts import charts, success_charts
from tidegauge.pipeline.views.files.csv_files import write_behaviour, write_csv, write_effects, write_results
from tidegauge.pipeline.views.files.figures import write_figures
from tidegauge.pipeline.views.files.results_table import results_latex, results_markdown
from tidegauge.pipeline.views.report.page import write_report
from tidegauge.pipeline.views.tables import members
from tidegauge.pipeline.views.tables.models import models_of
from tidegauge.tasks.record.episode import Usage


def write_numbers(sweep: Path, runs: Sequence[RunResult], found: Findings) -> None:
    write_results(sweep / "results.csv", runs)
    write_behaviour(sweep, runs)
    write_csv(sweep / "members.csv", members.COLUMNS, (row for run in runs for row in members.rows_of(run)))
    write_effects(sweep / "effects.csv", found.effects)
    replace(sweep / "results.md", [results_markdown(runs).encode()], durable=False)
    replace(sweep / "results.tex", [results_latex(runs).encode()], durable=False)
    for name in ("by_kind.csv", "memory_by_observability.csv", "models.csv"):  # of an earlier version
        (sweep / name).unlink(missing_ok=True)
    if kinds := [_of_kind(run, kind) for run in runs for kind in run.by_kind]:
        write_results(sweep / "by_kind.csv", kinds)
    if summaries := memory_by_observability(runs):
        write_csv(sweep / "memory_by_observability.csv", Summary._fields, summaries)
    if models := [
        (run.folder.name, *names, *astuple(usage)) for run in runs for *names, usage in models_of(run)
    ]:
        write_csv(sweep / "models.csv", ("run", "model", "asked_for", *Usage.__struct_fields__), models)
    for run in runs:
        content = run.metrics | {"horizon": run.horizon, "warnings": run.warnings, "by_kind": run.by_kind}
        replace(run.folder / "metrics.json", [msgspec.json.format(msgspec.json.encode(content)), b"\n"])


def _of_kind(run: RunResult, kind: str) -> RunResult:
    return dataclasses.replace(run, columns=run.columns | {"kind": kind}, metrics=run.by_kind[kind])


def write_pictures(
    sweep: Path, runs: Sequence[RunResult], found: Findings, drawing: Future[None] | None = None
) -> None:
    """The report and the figures. Another process may be `drawing` those already."""
    write_report(sweep, runs, found)
    if drawing:
        drawing.result()
    else:
        figures_job(sweep, runs)()


def figures_job(sweep: Path, runs: Sequence[RunResult]) -> Callable[[], None]:
    """It holds only the charts, so it is cheap to send to another process."""
    shown = {sweep: runs} | {run.folder: [run] for run in runs}
    curves = {folder / "auv.png": [*success_charts(own, among=runs)] for folder, own in shown.items()}
    return partial(write_figures, sweep / "figures", charts(runs), curves)

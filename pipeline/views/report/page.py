"""Putting the page together."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from tidegauge.pipeline.lines import replace
from tidegauge.pipeline.results import RunResult
from tidegauge.pipeline.views.charts import name_of


def write_report(sweep: Path, runs: Sequence[RunResult]) -> None:
    rows = "".join(f"<li>{escape(name_of(run))}: AUV {run.metrics['auv']}" for run in runs)
    replace(sweep / "report.html", [f"<!doctype html><meta charset=utf-8><ul>{rows}</ul>".encode()])

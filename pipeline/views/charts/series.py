"""From runs to the panels, series and points of a chart."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tidegauge.pipeline.analysis.metrics.intervals import Metrics
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.analysis.task_sets import by_task_set
from tidegauge.pipeline.views.charts.chart import Point, Series
from tidegauge.pipeline.views.names import name_of
from tidegauge.pipeline.views.style import Style
from tidegauge.pipeline.views.text import plain

Styles = dict[Path, Style]


def panels(runs: Sequence[RunResult]) -> Iterator[tuple[str, str, list[RunResult]]]:
    """For each task set: the end of its chart's name, its own name, and its runs."""
    panels = by_task_set(runs)
    for number, (task_set, panel) in enumerate(panels.items(), 1):
        slug = re.sub(r"[^a-z0-9]+", "_", task_set.lower())[:40].strip("_")
        suffix = f"-{number}-{slug}".rstrip("-") if len(panels) > 1 else ""
        yield suffix, plain(task_set), panel


def having(runs: Sequence[RunResult], *names: str) -> list[RunResult]:
    return [run for run in runs if all(run.metrics.get(name) is not None for name in names)]


def series_of(run: RunResult, styles: Styles, *points: Point) -> Series:
    return Series(name_of(run), styles[run.folder], list(points), run.folder)


def value_of(metrics: Metrics, name: str) -> float:
    value = metrics[name]
    assert value is not None
    return value


def range_of(metrics: Metrics, name: str) -> tuple[float, float]:
    return value_of(metrics, f"{name}_low"), value_of(metrics, f"{name}_high")


def dot(metrics: Metrics, name: str, row: int) -> Point:
    return Point(value_of(metrics, name), row, range_of(metrics, name))


def against(metrics: Metrics, x: str, y: str) -> Point:
    return Point(value_of(metrics, x), value_of(metrics, y), range_of(metrics, x), range_of(metrics, y))

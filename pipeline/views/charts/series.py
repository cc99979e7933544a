"""From runs to the panels, series and points of a chart."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.breakdowns import safe_name
from tidegauge.pipeline.analysis.metrics.intervals import Interval, Metrics, interval_of
from tidegauge.pipeline.analysis.naming.task_sets import by_task_set
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.charts.chart import Axis, Chart, Point, Series, Shape
from tidegauge.pipeline.views.charts.style import Style
from tidegauge.pipeline.views.names import name_of
from tidegauge.pipeline.views.text import plain

Styles = dict[Path, Style]


class Panel(NamedTuple):
    """The runs of one task set, which share a chart."""

    runs: list[RunResult]
    task_set: str
    suffix: str
    """It ends the names of their charts."""

    def chart(
        self, topic: str, heading: str, caption: str, shape: Shape, x: Axis, y: Axis, series: list[Series]
    ) -> Chart:
        title = f"{heading}: {self.task_set}" if self.task_set else heading
        return Chart(topic + self.suffix, topic, title, caption, shape, x, y, series, panel=self.task_set)


def panels(runs: Sequence[RunResult]) -> Iterator[Panel]:
    groups = by_task_set(runs)
    for number, (task_set, alike) in enumerate(groups.items(), 1):
        suffix = f"-{number}-{safe_name(task_set)}".rstrip("-") if len(groups) > 1 else ""
        yield Panel(alike, plain(task_set), suffix)


def having(runs: Sequence[RunResult], *names: str) -> list[RunResult]:
    return [run for run in runs if all(run.metrics.get(name) is not None for name in names)]


def series_of(run: RunResult, styles: Styles, *points: Point) -> Series:
    return Series(name_of(run), styles[run.folder], list(points), run.folder)


def dot(run: RunResult, name: str, row: int, kind: str | None = None) -> Point:
    value, low, high = _interval(run.metrics if kind is None else run.by_kind[kind], name)
    return Point(value, row, (low, high))


def above(x: float, run: RunResult, name: str) -> Point:
    value, low, high = _interval(run.metrics, name)
    return Point(x, value, y_range=(low, high))


def against(run: RunResult, x: str, y: str) -> Point:
    value, low, high = _interval(run.metrics, x)
    return above(value, run, y)._replace(x_range=(low, high))


def _interval(metrics: Metrics, name: str) -> Interval:
    interval = interval_of(metrics, name)
    assert interval
    return interval

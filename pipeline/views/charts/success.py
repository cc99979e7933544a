"""Success over turns, and by kind of task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.charts.chart import Axis, Chart, Point, Series
from tidegauge.pipeline.views.charts.series import Styles, dot, having, panels, series_of
from tidegauge.pipeline.views.charts.style import style_of
from tidegauge.pipeline.views.names import name_of
from tidegauge.pipeline.views.tables.cells import estimate
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.common.wording import natural

MOST_KINDS = 12
MOST_DOTS = 80
"""Past this, a chart by kind is a wall of dots; by_kind.csv and the report's table still hold them all."""


def success_charts(runs: Sequence[RunResult], among: Sequence[RunResult]) -> Iterator[Chart]:
    """A chart for each task set. The runs keep the colours that they have `among` the whole sweep."""
    for panel in panels(runs):
        # Best first, so that the legend reads in about the order in which the lines lie.
        ranked = sorted(panel.runs, key=lambda run: (not run.curve, -(run.metrics["auv"] or 0)))
        yield panel.chart(
            "success",
            "Success over turns",
            "The share of tasks solved within t turns, with its 95% interval; AUV is the area under it.",
            "lines",
            Axis("Turns, t", 0, max(run.horizon for run in panel.runs), integer=True),
            Axis("Solved within t turns", 0, 1, percent=True),
            [
                Series(name_of(run), style_of(run, among), [*_curve(run)], run.folder, _with_auv(run))
                for run in ranked
            ],
        )


def _with_auv(run: RunResult) -> str:
    auv, scored, planned = estimate(run.metrics, "auv"), run.metrics["scored"], run.metrics["planned"]
    remarks = {
        f"AUV {auv}" if auv.interval else "no AUV": True,
        f"{scored} of {planned} scored": scored != planned,
        f"rescored at {run.horizon} turns": "horizon" in run.columns,
        "exploratory": run.definition.exploratory,
    }
    return f"{name_of(run)}\n{', '.join(remark for remark, holds in remarks.items() if holds)}"


def _curve(run: RunResult) -> Iterator[Point]:
    for turn, (mean, low, high) in enumerate(zip(run.curve.mean, run.curve.low, run.curve.high, strict=True)):
        yield Point(turn, mean, y_range=(low, high))


def kinds(runs: Sequence[RunResult], styles: Styles) -> Iterator[Chart]:
    for panel in panels(having(runs, "auv")):
        names = sorted({kind for run in panel.runs for kind in run.by_kind}, key=natural)
        if not 1 < len(names) <= MOST_KINDS or len(names) * len(panel.runs) > MOST_DOTS:
            continue
        series = []
        for run in panel.runs:
            if known := [kind for kind, metrics in run.by_kind.items() if metrics["auv"] is not None]:
                series.append(series_of(run, styles, *(dot(run, "auv", names.index(k), k) for k in known)))
        caption = "Each run's AUV on each kind of task, with its 95% interval."
        chart = panel.chart(
            "kinds", "AUV by kind of task", caption, "dots", Axis("AUV", 0, 1), Axis(), series
        )
        yield replace(chart, rows=[*map(plain, names)])

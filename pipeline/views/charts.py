"""What each chart says, as plain data. The report draws it as SVG, and matplotlib draws it for papers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tidegauge.pipeline.analysis.metrics.intervals import Metrics, interval_of
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.analysis.task_sets import by_task_set
from tidegauge.pipeline.views.style import Style, style_of
from tidegauge.pipeline.views.text import plain

Shape = Literal["lines", "scatter", "dots", "bars"]
"""`lines` join a series' points, with `y_range` as a band. `scatter` marks them, with ranges as whiskers.

In the other two, `y` is an index into `Chart.rows`, from the top. `dots` marks `x`, with `x_range` as a
whisker; `bars` stacks each series' `x` from left to right.
"""

ENDINGS = {
    "solved": ("Solved", "#009E73"),
    "failed": ("Failed", "#D55E00"),
    "finished": ("Finished too soon", "#CC79A7"),
    "gave_up": ("Gave up", "#882255"),
    "max_turns": ("Out of turns", "#E69F00"),
    "max_tokens": ("Out of tokens", "#F0E442"),
    "max_seconds": ("Out of time", "#56B4E9"),
    "max_cost": ("Out of money", "#0072B2"),
    "context_overflow": ("Context overflow", "#7E6BC4"),
    "error": ("Error (unscored)", "#666666"),
    "unknown": ("Unknown", "#BBBBBB"),
}
MOST_KINDS = 12
MOST_DOTS = 80
"""Past this, a chart by kind is a wall of dots; by_kind.csv and the report's table still hold them all."""


class Point(NamedTuple):
    x: float
    y: float
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    hollow: bool = False
    """Drawn as an outline. The caption says what that means."""


@dataclass(frozen=True)
class Axis:
    label: str = ""
    low: float | None = None
    high: float | None = None
    """An end that is None follows the data."""
    percent: bool = False
    integer: bool = False


@dataclass(frozen=True)
class Series:
    label: str
    style: Style
    points: list[Point]
    run: Path | None = None
    """The folder of the run that it stands for, if it stands for one."""
    caption: str = ""
    """What a figure's legend says of it in place of the label. The report's slider gives the AUV there."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Unique in a sweep, and safe as a file's name."""
    topic: str
    """Shared by the panels of one chart, such as `success` for the curves of each task set."""
    title: str
    caption: str
    shape: Shape
    x: Axis
    y: Axis
    series: list[Series]
    rows: list[str] = field(default_factory=list)
    rule: float | None = None
    """An x at which to draw a reference line."""
    legend: bool = True
    """False where the rows already name the series."""


def charts(runs: Sequence[RunResult]) -> list[Chart]:
    """Every chart that has something to say about these runs."""
    makers = (_memory, _windows, _loops, _loop_cost, _endings, _spending, _kinds)
    styles = {run.folder: style_of(run, runs) for run in runs}
    curves = success_charts([run for run in runs if run.curve], among=runs)
    return [*curves, *(chart for make in makers for chart in make(runs, styles))]


def name_of(run: RunResult) -> str:
    return plain(run.label) + ("" if run.uses_model else " (baseline)")


_Styles = dict[Path, Style]


def success_charts(runs: Sequence[RunResult], among: Sequence[RunResult]) -> Iterator[Chart]:
    """A chart for each task set. The runs keep the colours that they have `among` the whole sweep."""
    for suffix, where, panel in _panels(runs):
        # Best first, so that the legend reads in about the order in which the lines lie.
        ranked = sorted(panel, key=lambda run: (not run.curve, -(run.metrics["auv"] or 0)))
        yield Chart(
            f"success{suffix}",
            "success",
            f"Success over turns{where}",
            "The share of tasks solved within t turns, with its 95% interval; AUV is the area under it.",
            "lines",
            Axis("Turns, t", 0, max(run.horizon for run in panel), integer=True),
            Axis("Solved within t turns", 0, 1, percent=True),
            [
                Series(name_of(run), style_of(run, among), [*_curve(run)], run.folder, _with_auv(run))
                for run in ranked
            ],
        )


def _with_auv(run: RunResult) -> str:
    auv, scored, planned = interval_of(run.metrics, "auv"), run.metrics["scored"], run.metrics["planned"]
    remarks = {
        "AUV {:.3f} [{:.3f}, {:.3f}]".format(*auv) if auv else "no AUV": True,
        f"{scored} of {planned} scored": scored != planned,
        f"rescored at {run.horizon} turns": "horizon" in run.columns,
        "exploratory": run.definition.exploratory,
    }
    return f"{name_of(run)}\n{', '.join(remark for remark, holds in remarks.items() if holds)}"


def _curve(run: RunResult) -> Iterator[Point]:
    for turn, (mean, low, high) in enumerate(zip(run.curve.mean, run.curve.low, run.curve.high, strict=True)):
        yield Point(turn, mean, y_range=(low, high))


def _memory(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    if shown := _having(runs, "memory_index"):
        yield Chart(
            "memory_index",
            "memory_index",
            "Memory Index",
            "AUV gained over the same agent with no memory, paired by task, with its 95% interval.",
            "dots",
            Axis("Memory Index"),
            Axis(),
            [_series(run, styles, _dot(run.metrics, "memory_index", n)) for n, run in enumerate(shown)],
            rows=[*map(name_of, shown)],
            rule=0,
            legend=False,
        )


def _windows(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    agents: defaultdict[str, dict[int, RunResult]] = defaultdict(dict)
    for run in _having(runs, "saturation_window", "auv"):
        definition = run.manifest.definition
        agents[definition.memory_arms][definition.config["memory"]["window"]] = run
    series = []
    for arms in agents.values():
        first = arms[min(arms)]
        saturation = first.metrics["saturation_window"] if first.saturates else None
        points = [
            Point(size, _value(run.metrics, "auv"), None, _range(run.metrics, "auv"), size == saturation)
            for size, run in sorted(arms.items())
        ]
        agent = ", ".join(word for word in name_of(first).split(", ") if not word.startswith("memory"))
        series.append(
            Series(agent + f" (saturates at {saturation})" * first.saturates, styles[first.folder], points)
        )
    if series:
        yield Chart(
            "memory_window",
            "memory_window",
            "AUV against memory window",
            "Hollow: the smallest window within 0.01 of the best AUV, if it is shown to be a gain.",
            "lines",
            Axis("Turns remembered", 0, integer=True),
            Axis("AUV", 0),
            series,
        )


def _loops(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    for suffix, where, panel in _panels(_having(runs, "loop_ratio", "auv")):
        if len(panel) > 1 and any(run.metrics["loop_ratio"] for run in panel):
            yield Chart(
                f"loops{suffix}",
                "loops",
                f"Loop Ratio against AUV{where}",
                "Each run, with 95% intervals; higher and further left is better.",
                "scatter",
                Axis("Loop Ratio", 0, percent=True),
                Axis("AUV", 0),
                [_series(run, styles, _against(run.metrics, "loop_ratio", "auv")) for run in panel],
            )


def _loop_cost(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    for suffix, where, shown in _panels([run for run in runs if run.shows_cost_of_loops]):
        yield Chart(
            f"auv_by_loops{suffix}",
            "auv_by_loops",
            f"AUV with and without loops{where}",
            "Hollow: episodes with a loop; filled: the rest, which may also have had easier tasks.",
            "dots",
            Axis("AUV", 0),
            Axis(),
            [
                _series(
                    run,
                    styles,
                    _dot(run.metrics, "auv_with_loops", row)._replace(hollow=True),
                    _dot(run.metrics, "auv_without_loops", row),
                )
                for row, run in enumerate(shown)
            ],
            rows=[*map(name_of, shown)],
            legend=False,
        )


def _endings(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    counted = [(run, Counter[str](each.ending for each in run.scores)) for run in runs if run.scores]
    seen = {ending for _, counts in counted for ending in counts}
    if seen - {"unknown"}:
        yield Chart(
            "endings",
            "endings",
            "How episodes ended",
            "The share of each run's episodes that came to each ending.",
            "bars",
            Axis("Episodes", 0, 1, percent=True),
            Axis(),
            [
                Series(
                    words,
                    Style(colour),
                    [Point(counts[ending] / counts.total(), row) for row, (_, counts) in enumerate(counted)],
                )
                for ending, (words, colour) in ENDINGS.items()
                if ending in seen
            ],
            rows=[name_of(run) for run, _ in counted],
        )


def _spending(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    paying = [run for run in _having(runs, "success_rate") if run.uses_model]
    for topic, name, label in (("tokens", "tokens", "Tokens"), ("cost", "cost_usd", "US dollars")):
        for suffix, where, panel in _panels(_having(paying, name)):
            spent = [_value(run.metrics, name) / len(run.scores) for run in panel]
            if len(panel) > 1 and any(spent):
                points = [
                    Point(x, _value(run.metrics, "success_rate"), None, _range(run.metrics, "success_rate"))
                    for x, run in zip(spent, panel, strict=True)
                ]
                yield Chart(
                    f"{topic}{suffix}",
                    topic,
                    f"Success against {topic}{where}",
                    "Each run that uses a model, with its 95% interval; higher and further left is better.",
                    "scatter",
                    Axis(f"{label} per episode", 0),
                    Axis("Success", 0, percent=True),
                    [_series(run, styles, point) for run, point in zip(panel, points, strict=True)],
                )


def _kinds(runs: Sequence[RunResult], styles: _Styles) -> Iterator[Chart]:
    for suffix, where, panel in _panels(_having(runs, "auv")):
        kinds = sorted({kind for run in panel for kind in run.by_kind})
        if 1 < len(kinds) <= MOST_KINDS and len(kinds) * len(panel) <= MOST_DOTS:
            series = [
                _series(
                    run,
                    styles,
                    *(
                        _dot(metrics, "auv", kinds.index(kind))
                        for kind, metrics in run.by_kind.items()
                        if metrics["auv"] is not None
                    ),
                )
                for run in panel
            ]
            yield Chart(
                f"kinds{suffix}",
                "kinds",
                f"AUV by kind of task{where}",
                "Each run's AUV on each kind of task, with its 95% interval.",
                "dots",
                Axis("AUV", 0, 1),
                Axis(),
                [each for each in series if each.points],
                rows=[*map(plain, kinds)],
            )


def _panels(runs: Sequence[RunResult]) -> Iterator[tuple[str, str, list[RunResult]]]:
    """For each task set: the end of its chart's name, the end of its title, and its runs."""
    panels = by_task_set(runs)
    for number, (task_set, panel) in enumerate(panels.items(), 1):
        slug = re.sub(r"[^a-z0-9]+", "_", task_set.lower())[:40].strip("_")
        suffix = f"-{number}-{slug}".rstrip("-") if len(panels) > 1 else ""
        yield suffix, f": {plain(task_set)}" if task_set else "", panel


def _having(runs: Sequence[RunResult], *names: str) -> list[RunResult]:
    return [run for run in runs if all(run.metrics.get(name) is not None for name in names)]


def _series(run: RunResult, styles: _Styles, *points: Point) -> Series:
    return Series(name_of(run), styles[run.folder], list(points), run.folder)


def _value(metrics: Metrics, name: str) -> float:
    value = metrics[name]
    assert value is not None
    return value


def _range(metrics: Metrics, name: str) -> tuple[float, float]:
    return _value(metrics, f"{name}_low"), _value(metrics, f"{name}_high")


def _dot(metrics: Metrics, name: str, row: int) -> Point:
    return Point(_value(metrics, name), row, _range(metrics, name))


def _against(metrics: Metrics, x: str, y: str) -> Point:
    return Point(_value(metrics, x), _value(metrics, y), _range(metrics, x), _range(metrics, y))

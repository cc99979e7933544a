"""Drawing charts into files: auv.png, and figures/ as PNG and SVG for papers."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tidegauge.pipeline.store.lines import replace
from tidegauge.pipeline.views.canvas import GRID, MOST_BANDS, MUTED, RULE, canvas, pen, save
from tidegauge.pipeline.views.charts import Axis, Chart, Point, Series
from tidegauge.pipeline.views.style import DASHES

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, HEIGHT = 5.2, 3.3
"""In inches, as are the other lengths."""
TEXT_LINE = 0.15
CELL_WIDTH, CELL_HEIGHT, CELLS_ACROSS = 1.9, 1.0, 5
CHART_GAP = 1.7
LABEL_COLUMNS, CELL_COLUMNS = 48, 30
BASELINE_MARKERS = dict(zip(DASHES, "dph<", strict=True))
"""Baselines have no marker on a line, but need one as a point."""


def write_figures(folder: Path, charts: Sequence[Chart]) -> None:
    """Earlier figures that no chart stands for go. A list of ours keeps them apart from the user's."""
    folder.mkdir(exist_ok=True)
    listing = folder / ".drawn"
    paths = {chart.name: [folder / f"{chart.name}.{kind}" for kind in ("png", "svg")] for chart in charts}
    names = [path.name for pair in paths.values() for path in pair]
    stale = set(listing.read_text(encoding="utf-8").split() if listing.exists() else ()) - set(names)
    for path in folder.iterdir():
        if path.name in stale:
            path.unlink()
    replace(listing, ["\n".join(names).encode()], durable=False)
    for chart in charts:
        draw([chart], *paths[chart.name])


def draw(charts: Sequence[Chart], *paths: Path) -> None:
    """One picture, with the charts one below the other."""
    sizes = [*map(_size, charts)]
    width, height = max(size[0] for size in sizes), sum(size[1] + CHART_GAP for size in sizes)
    with canvas(width, height) as figure:
        top = 1 - CHART_GAP / height
        for chart, (own_width, own_height) in zip(charts, sizes, strict=True):
            box = _Box(figure, own_width / width, top - own_height / height, own_height / height)
            (_draw_cells if _is_crowded(chart) else _draw_panel)(box, chart)
            top = box.bottom - CHART_GAP / height
        save(figure, *paths)


class _Box(NamedTuple):
    """Where a chart's axes go, in fractions of the figure. Labels and legends lie outside it."""

    figure: "Figure"
    width: float
    bottom: float
    height: float

    def text(self, x: float, y: float, shift: tuple[float, float], text: str, **style: Any) -> None:
        """At a fraction of the box, shifted by inches."""
        across, up = shift / self.figure.get_size_inches()
        self.figure.text(x * self.width + across, self.bottom + y * self.height + up, text, **style)


def _is_crowded(chart: Chart) -> bool:
    return chart.shape == "lines" and len(chart.series) > MOST_BANDS


def _size(chart: Chart) -> tuple[float, float]:
    if _is_crowded(chart):
        rows, title = ceil(len(chart.series) / CELLS_ACROSS), _title_height(chart)
        return CELLS_ACROSS * CELL_WIDTH * 1.15, rows * (CELL_HEIGHT + title) - title
    if chart.rows:
        return WIDTH, _rows_height(chart)
    height = max(
        HEIGHT, chart.legend * sum(TEXT_LINE * (label.count("\n") + 1.25) for label in _labels(chart))
    )
    return max(WIDTH, height), height


def _labels(chart: Chart, columns: int = LABEL_COLUMNS) -> list[str]:
    labels = [
        "\n".join(_wrapped(line, columns) for line in (each.caption or each.label).split("\n"))
        for each in chart.series
    ]
    numbered = chart.shape == "scatter" and len(labels) > MOST_BANDS
    return [f"{number}  {label}" if numbered else label for number, label in enumerate(labels, 1)]


def _title_height(chart: Chart) -> float:
    return 0.18 + 0.13 * max(title.count("\n") + 1 for title in _labels(chart, CELL_COLUMNS))


def _draw_panel(box: _Box, chart: Chart) -> None:
    axes = box.figure.add_axes((0, box.bottom, box.width, box.height))
    handles = {"lines": _lines, "scatter": _scatter, "dots": _dots, "bars": _bars}[chart.shape](axes, chart)
    if chart.rule is not None:
        axes.axvline(chart.rule, color=RULE, linewidth=0.9, zorder=1)
    _frame(axes, chart)
    axes.set(xlabel=chart.x.label, ylabel=chart.y.label)
    if chart.legend:
        handle = 2.8 if chart.shape == "lines" else 1.2
        axes.legend(handles, _labels(chart), loc="upper left", bbox_to_anchor=(1.04, 1), handlelength=handle)
    _head(box, chart, gap=0.12)


def _draw_cells(box: _Box, chart: Chart) -> None:
    """Many lines in one panel cannot be followed, so each gets a cell, with the others behind it."""
    from matplotlib.collections import LineCollection

    titles, title_height = _labels(chart, CELL_COLUMNS), _title_height(chart)
    everyone = [[(point.x, point.y) for point in each.points] for each in chart.series if each.points]
    edges: dict[str, Any] = {
        "left": 0,
        "right": box.width,
        "bottom": box.bottom,
        "top": box.bottom + box.height,
    }
    grid = box.figure.add_gridspec(
        ceil(len(titles) / CELLS_ACROSS),
        CELLS_ACROSS,
        wspace=0.18,
        hspace=title_height / CELL_HEIGHT,
        **edges,
    )
    for place, (series, title) in enumerate(zip(chart.series, titles, strict=True)):
        axes = box.figure.add_subplot(grid[divmod(place, CELLS_ACROSS)])
        axes.add_collection(LineCollection(everyone, colors=GRID, linewidths=0.6, zorder=1))
        axes.update_datalim([(p.x, max(p.y_range or [p.y])) for s in chart.series for p in s.points])
        _line(axes, series, stagger=0)
        _frame(axes, chart, ticks=3)
        axes.grid(False)
        axes.set_title(title, fontsize=8, fontweight="normal", pad=4)
        axes.set(**{} if place + CELLS_ACROSS >= len(titles) else {"xticks": []})
        axes.set(**{"yticks": []} if place % CELLS_ACROSS else {})
    box.text(0.5, 0, (0, -0.45), chart.x.label, ha="center")
    box.text(0, 0.5, (-0.7, 0), chart.y.label, va="center", rotation=90)
    _head(box, chart, gap=title_height)


def _head(box: _Box, chart: Chart, gap: float) -> None:
    """The caption goes with the figure, since it says what its marks mean."""
    caption = textwrap.wrap(chart.caption, int(_size(chart)[0] * 19))
    box.text(0, 1, (0, gap), "\n".join(caption), va="bottom", fontsize=8, color=MUTED)
    above = gap + 0.14 * len(caption) + 0.04
    box.text(0, 1, (0, above), _wrapped(chart.title, 56), va="bottom", fontsize=11, fontweight="bold")


def _frame(axes: "Axes", chart: Chart, ticks: int = 6) -> None:
    _scale(axes, "x", chart.x, ticks)
    if chart.rows:
        axes.set_yticks(range(len(chart.rows)), [*map(_wrapped, chart.rows)])
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    else:
        _scale(axes, "y", chart.y, ticks)
    axes.grid(axis="x" if chart.rows else "both" if chart.shape == "scatter" else "y")


def _scale(axes: "Axes", name: str, axis: Axis, ticks: int) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

    axes.autoscale_view()
    axes.set(**{f"{name}lim": (axis.low, axis.high)})
    drawn = axes.xaxis if name == "x" else axes.yaxis
    drawn.set_major_locator(MaxNLocator(ticks, integer=axis.integer, steps=[1, 2, 5, 10]))
    high = drawn.get_view_interval()[1]
    if axis.percent:
        drawn.set_major_formatter(PercentFormatter(xmax=1, decimals=None if high < 0.1 else 0))
    elif high >= 1000:
        drawn.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _lines(axes: "Axes", chart: Chart) -> list["Artist"]:
    return [_line(axes, each, place / len(chart.series)) for place, each in enumerate(chart.series)]


def _line(axes: "Axes", series: Series, stagger: float) -> "Artist":
    xs, ys = [point.x for point in series.points], [point.y for point in series.points]
    # Staggered markers show each of several lines that lie on one another.
    spacing = max(len(xs) // 5, 1)
    every = (int(stagger * spacing), spacing)
    # An empty line that is not clipped would stretch the picture.
    [line] = axes.plot(xs, ys, **pen(series.style), linewidth=1.7, markevery=every, clip_on=not xs, zorder=3)
    lows, highs = ([(point.y_range or (point.y, point.y))[end] for point in series.points] for end in (0, 1))
    alpha = 0.07 if series.style.dashes else 0.13
    axes.fill_between(xs, lows, highs, color=series.style.colour, alpha=alpha, linewidth=0)
    for point in series.points:
        if point.hollow:
            axes.plot(point.x, point.y, **_mark(series, hollow=True, size=9))
    return line


def _scatter(axes: "Axes", chart: Chart) -> list["Artist"]:
    crowded = len(chart.series) > MOST_BANDS
    for number, series in enumerate(chart.series if crowded else (), 1):
        for point in series.points:
            axes.annotate(str(number), (point.x, point.y), (4, 3), textcoords="offset points", fontsize=7.5)
    return [_points(axes, series, series.points, alpha=0.2 if crowded else 0.55) for series in chart.series]


def _dots(axes: "Axes", chart: Chart) -> list["Artist"]:
    """Series that share the rows each keep a lane of their own in them."""
    lanes, handles = _lanes(chart), []
    for place, series in enumerate(chart.series):
        shift = 0.7 * ((place + 0.5) / lanes - 0.5) if lanes > 1 else 0
        points = [point._replace(y=point.y + shift) for point in series.points]
        if len(points) > 1 and len({point.y for point in points}) == 1:
            axes.plot([p.x for p in points], [p.y for p in points], color=GRID, linewidth=2.5, zorder=2)
        handles.append(_points(axes, series, points, alpha=0.8))
    for row in range(1, len(chart.rows) if lanes > 1 else 0):
        axes.axhline(row - 0.5, color=GRID, linewidth=0.7)
    return handles


def _points(axes: "Axes", series: Series, points: Sequence[Point], alpha: float) -> "Artist":
    whisker: dict[str, Any] = {"color": series.style.colour, "alpha": alpha, "linewidth": 1.3}
    for point in points:
        if point.x_range:
            axes.plot(point.x_range, [point.y] * 2, **whisker)
        if point.y_range:
            axes.plot([point.x] * 2, point.y_range, **whisker)
    marks = [axes.plot(point.x, point.y, **_mark(series, point.hollow))[0] for point in points]
    return marks[-1]


def _mark(series: Series, hollow: bool, size: float = 6.5) -> dict[str, Any]:
    colour = series.style.colour
    return {
        "marker": series.style.marker or BASELINE_MARKERS.get(series.style.dashes, "o"),
        "markerfacecolor": "white" if hollow else colour,
        "markeredgecolor": colour,
        "markeredgewidth": 1.3 if hollow else 0.5,
        "markersize": size,
        "linestyle": "",
        "clip_on": False,
        "zorder": 4,
    }


def _bars(axes: "Axes", chart: Chart) -> list["Artist"]:
    filled: dict[float, float] = dict.fromkeys(range(len(chart.rows)), 0.0)
    handles: list[Artist] = []
    for series in chart.series:
        rows, widths = [point.y for point in series.points], [point.x for point in series.points]
        lefts = [filled[row] for row in rows]
        bars = axes.barh(
            rows, widths, 0.68, lefts, color=series.style.colour, edgecolor="white", linewidth=0.6
        )
        filled |= {row: left + width for row, left, width in zip(rows, lefts, widths, strict=True)}
        handles.append(bars.patches[0])
    return handles


def _lanes(chart: Chart) -> int:
    sharing = Counter(row for series in chart.series for row in {point.y for point in series.points})
    return len(chart.series) if chart.shape == "dots" and max(sharing.values(), default=0) > 1 else 1


def _rows_height(chart: Chart) -> float:
    lines = max(_wrapped(row).count("\n") + 1 for row in chart.rows)
    return max(0.7, len(chart.rows) * (0.13 + max(TEXT_LINE * lines, 0.11 * _lanes(chart))))


def _wrapped(label: str, columns: int = LABEL_COLUMNS) -> str:
    """A very long label loses its middle, since what sets it apart tends to come last."""
    if len(label) > 4 * columns:
        label = f"{label[:columns]} … {label[-2 * columns :]}"
    return textwrap.fill(label, columns)

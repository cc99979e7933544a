"""Pictures that stand on their own: each chart has its title, its caption and its legend."""

import textwrap
from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tidegauge.pipeline.views.charts import Chart
from tidegauge.pipeline.views.files.figures.canvas import GRID, MOST_BANDS, MUTED, canvas, save
from tidegauge.pipeline.views.files.figures.labels import (
    LABEL_COLUMNS,
    lines_in,
    number_points,
    with_numbers,
    wrapped,
)
from tidegauge.pipeline.views.files.figures.plots import draw_line, frame, is_numbered, lanes_of, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH, HEIGHT = 5.2, 3.3
"""In inches, as are the other lengths."""
TEXT_LINE = 0.15
CELL_WIDTH, CELL_HEIGHT, CELLS_ACROSS = 1.9, 1.0, 5
CHART_GAP = 1.7
CELL_COLUMNS = 30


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
    legend = sum(TEXT_LINE * (label.count("\n") + 1.25) for label in _labels(chart))
    height = max(HEIGHT, legend) if chart.legend else HEIGHT
    return max(WIDTH, height), height


def _labels(chart: Chart, columns: int = LABEL_COLUMNS) -> list[str]:
    labels = wrapped([each.caption or each.label for each in chart.series], columns)
    return with_numbers(labels) if is_numbered(chart) else labels


def _title_height(chart: Chart) -> float:
    return 0.18 + 0.13 * lines_in(_labels(chart, CELL_COLUMNS))


def _draw_panel(box: _Box, chart: Chart) -> None:
    axes = box.figure.add_axes((0, box.bottom, box.width, box.height))
    handles = plot(axes, chart)
    frame(axes, chart)
    axes.set(xlabel=chart.x.label, ylabel=chart.y.label)
    if is_numbered(chart):
        number_points(axes, [(n, point) for n, each in enumerate(chart.series, 1) for point in each.points])
    if chart.legend:
        handle = 2.8 if chart.shape == "lines" else 1.2
        axes.legend(handles, _labels(chart), loc="upper left", bbox_to_anchor=(1.04, 1), handlelength=handle)
    _head(box, chart, gap=0.12)


def _draw_cells(box: _Box, chart: Chart) -> None:
    """Many lines in one panel cannot be followed, so each gets a cell, with the others behind it."""
    from matplotlib.collections import LineCollection

    titles, title_height = _labels(chart, CELL_COLUMNS), _title_height(chart)
    everyone = [[(point.x, point.y) for point in each.points] for each in chart.series if each.points]
    grid = box.figure.add_gridspec(
        ceil(len(titles) / CELLS_ACROSS),
        CELLS_ACROSS,
        wspace=0.18,
        hspace=title_height / CELL_HEIGHT,
        left=0,
        right=box.width,
        bottom=box.bottom,
        top=box.bottom + box.height,
    )
    for place, (series, title) in enumerate(zip(chart.series, titles, strict=True)):
        axes = box.figure.add_subplot(grid[divmod(place, CELLS_ACROSS)])
        axes.add_collection(LineCollection(everyone, colors=GRID, linewidths=0.6, zorder=1))
        axes.update_datalim([(p.x, max(p.y_range or [p.y])) for s in chart.series for p in s.points])
        draw_line(axes, series, stagger=0)
        frame(axes, chart, ticks=3)
        axes.grid(False)
        axes.set_title(title, fontsize=8, fontweight="normal", pad=4)
        if place + CELLS_ACROSS < len(titles):
            axes.set_xticks([])
        if place % CELLS_ACROSS:
            axes.set_yticks([])
    box.text(0.5, 0, (0, -0.45), chart.x.label, ha="center")
    box.text(0, 0.5, (-0.7, 0), chart.y.label, va="center", rotation=90)
    _head(box, chart, gap=title_height)


def _head(box: _Box, chart: Chart, gap: float) -> None:
    """The caption goes with the figure, since it says what its marks mean."""
    caption = textwrap.wrap(chart.caption, int(_size(chart)[0] * 19))
    box.text(0, 1, (0, gap), "\n".join(caption), va="bottom", fontsize=8, color=MUTED)
    above = gap + 0.14 * len(caption) + 0.04
    box.text(0, 1, (0, above), textwrap.fill(chart.title, 56), va="bottom", fontsize=11, fontweight="bold")


def _rows_height(chart: Chart) -> float:
    lines = lines_in(wrapped(chart.rows))
    return max(0.7, len(chart.rows) * (0.13 + max(TEXT_LINE * lines, 0.11 * lanes_of(chart))))

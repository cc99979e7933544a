"""Pictures of a set width: the panels of one chart side by side, over one legend."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from tidegauge.pipeline.views.charts import Chart, Series
from tidegauge.pipeline.views.files.figures.canvas import MUTED, canvas, save
from tidegauge.pipeline.views.files.figures.labels import lines_in, number_points, with_numbers, wrapped
from tidegauge.pipeline.views.files.figures.plots import frame, is_numbered, lanes_of, plot

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NARROWEST_PANEL, TEXT_LINE, AXIS_ROOM, LETTER = 1.5, 0.12, 0.4, 0.062
"""In inches."""
ROW_LABEL_SHARE = 0.5


def draw_grid(charts: Sequence[Chart], width: float, *paths: Path, titled: bool = False) -> float:
    """Returns the picture's height, in inches."""
    first, across = charts[0], _across(charts, width)
    down, row_columns = ceil(len(charts) / across), int(ROW_LABEL_SHARE * width / LETTER)
    titles = wrapped([chart.panel for chart in charts], int((width / across - 0.45) / LETTER))
    height = down * max(_panel_height(chart, width / across, row_columns) for chart in charts) + 0.2
    title_lines = lines_in(titles) if len(charts) > 1 else 0
    height += down * TEXT_LINE * title_lines + (0.4 if titled else 0)
    numbered = any(map(is_numbered, charts))
    with canvas(width, height, small_type=True) as figure:
        panels = [figure.add_subplot(down, across, place + 1) for place in range(len(charts))]
        handles: dict[str, Artist] = {}
        for place, (axes, chart, title) in enumerate(zip(panels, charts, titles, strict=True)):
            handles |= zip(map(_name, chart.series), plot(axes, chart), strict=True)
            frame(axes, chart, ticks=4 if across > 1 or chart.rows else 5, columns=row_columns)
            axes.set_title(title if len(charts) > 1 else "")
            axes.set_xlabel(chart.x.label if place + across >= len(charts) else "")
        if down == 1:
            panels[0].set_ylabel(first.y.label)
        elif first.y.label:
            figure.supylabel(first.y.label, fontsize="medium")
        if not first.rows:
            _share_heights(panels, across)
        if titled:
            _head(figure, first)
        below = _legend(figure, handles, numbered) if first.legend else 0
        figure.set_figheight(height + below)
        share = below / (height + below)
        figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        numbers = {name: number for number, name in enumerate(handles, 1)}
        for axes, chart in zip(panels, charts, strict=True) if numbered else ():
            number_points(axes, [(numbers[_name(each)], at) for each in chart.series for at in each.points])
        save(figure, *paths, grow=False)
    return height + below


def _head(figure: "Figure", chart: Chart) -> None:
    """The title's empty second line keeps room for the caption."""
    from matplotlib.text import Annotation

    title = figure.suptitle(f"{chart.heading}\n", x=0.01, ha="left", fontweight="bold")
    caption = Annotation(chart.caption, (0, 0), xycoords=title, va="bottom", fontsize=7, color=MUTED)
    figure.add_artist(caption)


def _name(series: Series) -> str:
    return series.agent or series.label


def _across(charts: Sequence[Chart], width: float) -> int:
    """As many as fit, spread evenly over the rows that they need."""
    most = 1 if charts[0].rows else max(1, int(width / NARROWEST_PANEL))
    return ceil(len(charts) / ceil(len(charts) / most))


def _panel_height(chart: Chart, width: float, row_columns: int) -> float:
    if not chart.rows:
        return min(max(0.55 * width, 1.1), 2.4) + AXIS_ROOM
    row = max(TEXT_LINE * lines_in(wrapped(chart.rows, row_columns)), 0.08 * lanes_of(chart))
    return len(chart.rows) * (row + 0.05) + AXIS_ROOM


def _share_heights(panels: Sequence["Axes"], across: int) -> None:
    top = max(axes.get_ylim()[1] for axes in panels)
    for place, axes in enumerate(panels):
        axes.set_ylim(top=top)
        axes.yaxis.set_major_formatter(panels[0].yaxis.get_major_formatter())
        axes.tick_params(labelleft=not place % across)


def _legend(figure: "Figure", handles: dict[str, "Artist"], numbered: bool) -> float:
    """At the foot, in as many columns as fit. Returns its height, in inches."""
    width = figure.get_figwidth()
    names = with_numbers(handles) if numbered else [*handles]
    columns, across = int((width - 0.4) / LETTER), min(len(names), int(width / 0.7))
    while True:
        labels = wrapped(names, columns)
        legend = figure.legend([*handles.values()], labels, loc="lower center", ncols=across, columnspacing=1)
        legend.borderaxespad = 0.3
        box = legend.get_window_extent()
        if box.width <= figure.bbox.width or (across == 1 and columns < 10):
            return box.height / figure.dpi + 0.08
        legend.remove()
        across, columns = (across - 1, columns) if across > 1 else (1, int(0.9 * columns))

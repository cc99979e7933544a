"""The figures of a paper, each with the LaTeX that places it and holds its caption."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tidegauge.pipeline.views.charts import Chart, charts
from tidegauge.pipeline.views.files import latex
from tidegauge.pipeline.views.files.paper.arrangement import Arrangement
from tidegauge.pipeline.views.files.paper.notes import horizon_of, notes_on
from tidegauge.pipeline.views.names import name_of
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.common.wording import counted

WIDEST_COLUMN = 3.6
"""In inches. A wider figure spans both columns of a page."""


def figures(arrangement: Arrangement) -> dict[str, list[Chart]]:
    """By name, the panels of each. A chart with a row for each run is too tall to share a figure."""
    order, found = [*map(plain, arrangement.task_sets), ""], defaultdict(list)
    rows = {name_of(run): place for place, run in enumerate(arrangement.runs)}
    for chart in sorted(charts(arrangement.runs), key=lambda chart: order.index(chart.panel)):
        chart.series.sort(key=lambda series: rows.get(series.label, 0))
        found[chart.topic if chart.panel and not chart.rows else chart.name].append(chart)
    return dict(found)


def figure_latex(
    panels: Sequence[Chart], arrangement: Arrangement, file: str, label: str, width: float
) -> str:
    caption = latex.escaped(" ".join(_caption(panels, arrangement)))
    figure = latex.figure(file, width, caption, label=label, is_wide=width > WIDEST_COLUMN)
    return latex.comments("graphicx") + figure


def _caption(panels: Sequence[Chart], arrangement: Arrangement) -> Iterator[str]:
    first, shown = panels[0], {chart.panel for chart in panels}
    yield (first.heading if len(panels) > 1 else first.title) + "."
    yield first.caption
    folders = {series.run for chart in panels for series in chart.series}
    columns = {
        name: runs
        for name, runs in arrangement.columns.items()
        if (
            plain(name) in shown if first.panel else None in folders or folders & {run.folder for run in runs}
        )
    }
    horizons = {name: counted(turns, "turn") for name, runs in columns.items() if (turns := horizon_of(runs))}
    if len(horizons) == len(columns) and len({*horizons.values()}) == 1:
        yield f"The horizon is {next(iter(horizons.values()))}."
    elif horizons:
        yield f"The horizon is {'; '.join(f'{turns} on {name}' for name, turns in horizons.items())}."
    noted = defaultdict(list)
    for name, runs in columns.items():
        for run in (run for run in runs if run.folder in folders or None in folders):
            for note in notes_on(run, runs):
                noted[note].append(f"{run.label} on {name}" if len(columns) > 1 else run.label)
    yield from (f"{note} ({'; '.join(names)})." for note, names in noted.items())

"""auv.png: the share of tasks solved within t turns, a panel per task set."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tidegauge.pipeline.judging.results import RunResult
from tidegauge.pipeline.views.canvas import MOST_BANDS, MUTED, canvas, pen, save
from tidegauge.pipeline.views.style import Style, style_of
from tidegauge.pipeline.views.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL_WIDTH, PANEL_HEIGHT = 5.6, 3.5
"""In inches, of the axes alone: the picture grows around them to hold labels and legends."""
PANEL_GAP = 1.0
LEGEND_LINE = 0.14
LABEL_COLUMNS = 56


def draw_curves(runs: Sequence[RunResult], path: Path, among: Sequence[RunResult] | None = None) -> None:
    """Draw `runs` into `path`, in the colours that they have `among` the whole sweep."""
    panels = defaultdict(list)
    for run in runs:
        panels[plain(run.columns.get("task") or "")].append(run)
    panels = panels or defaultdict(list, {"": []})
    heights = [max(PANEL_HEIGHT, LEGEND_LINE * _legend_lines(panel)) for panel in panels.values()]
    total = sum(heights) + PANEL_GAP * (len(heights) - 1)

    with canvas(PANEL_WIDTH, total) as figure:
        top = total
        for (title, panel), height in zip(panels.items(), heights, strict=True):
            axes = figure.add_axes((0, (top - height) / total, 1, height / total))
            _draw_panel(axes, title, panel, among or runs, alone=len(runs) == 1)
            top -= height + PANEL_GAP
        save(figure, path)


def _draw_panel(
    axes: "Axes", title: str, runs: Sequence[RunResult], among: Sequence[RunResult], alone: bool
) -> None:
    _draw_frame(axes, title, horizon=max((run.horizon for run in runs), default=1))
    if not any(run.curve for run in runs):
        axes.text(0.5, 0.5, "No episode was scored", ha="center", color=MUTED, transform=axes.transAxes)
    if not runs:
        return
    # Best first, so that the legend reads in about the order in which the lines lie.
    ranked = sorted(runs, key=lambda run: (not run.curve, -(run.metrics.get("auv") or 0)))
    with_bands = len(runs) <= MOST_BANDS
    for place, run in enumerate(ranked):
        _draw_run(axes, run, style_of(run, among), place / len(runs), with_bands)
    legend = axes.legend(
        axes.lines,
        [_legend_entry(run) for run in ranked],
        title="AUV [95% interval]",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(0, -0.17) if alone else (1.04, 1),
        handlelength=2.8,
        labelspacing=0.8 if with_bands else 0.3,
    )
    legend.get_title().set_color(MUTED)


def _draw_frame(axes: "Axes", title: str, horizon: int) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    axes.set_title(textwrap.fill(title, LABEL_COLUMNS))
    axes.set(xlim=(0, horizon), ylim=(-0.015, 1.015), xlabel="Turns, t", ylabel="Solved within t turns")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.grid(axis="y")


def _draw_run(axes: "Axes", run: RunResult, style: Style, stagger: float, with_band: bool) -> None:
    """Straight lines between turns, not steps: AUV is the area of trapezoids."""
    turns = range(len(run.curve))
    # Staggered markers show each of several lines that lie on one another.
    spacing = max(run.horizon // 5, 1)
    axes.plot(
        turns,
        run.curve.mean,
        **pen(style),
        linewidth=1.8 if with_band and run.uses_model else 1.3,
        markevery=(1 + int(stagger * spacing), spacing),
        clip_on=not run.curve,  # An empty line that is not clipped would stretch the picture.
        zorder=3 if run.uses_model else 2,
    )
    if with_band and run.curve:
        alpha = 0.13 if run.uses_model else 0.07
        axes.fill_between(turns, run.curve.low, run.curve.high, color=style.colour, alpha=alpha, linewidth=0)


def _legend_entry(run: RunResult) -> str:
    metrics = run.metrics
    label = plain(run.label) + ("" if run.uses_model else " (baseline)")
    if metrics["scored"] != metrics["planned"]:
        label += f" ({metrics['scored']} of {metrics['planned']} scored)"
    if "horizon" in run.columns:
        label += f" (rescored at {run.horizon} turns)"
    if run.exploratory:
        label += " (exploratory)"
    if metrics["auv"] is not None:
        label = f"{metrics['auv']:.3f} [{metrics['auv_low']:.3f}, {metrics['auv_high']:.3f}]   {label}"
    return textwrap.fill(label, LABEL_COLUMNS + 20, subsequent_indent="    ", max_lines=4, placeholder=" …")


def _legend_lines(runs: Sequence[RunResult]) -> float:
    spacing = 0.6 if len(runs) <= MOST_BANDS else 0.15
    return 1 + sum(len(_legend_entry(run).splitlines()) + spacing for run in runs)

"""Loops, and how episodes ended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.charts.chart import Axis, Chart, Point, Series
from tidegauge.pipeline.views.charts.series import Styles, against, dot, having, panels, series_of
from tidegauge.pipeline.views.charts.style import Style
from tidegauge.pipeline.views.names import row_names

ENDINGS = {
    "solved": ("Solved", "#009E73"),
    "failed": ("Failed", "#D55E00"),
    "finished": ("Declared done, but was not", "#CC79A7"),
    "gave_up": ("Gave up", "#882255"),
    "max_turns": ("Out of turns", "#E69F00"),
    "max_tokens": ("Out of tokens", "#F0E442"),
    "max_seconds": ("Out of time", "#56B4E9"),
    "max_cost": ("Out of money", "#0072B2"),
    "context_overflow": ("Context overflow", "#7E6BC4"),
    "error": ("Error (unscored)", "#666666"),
    "unknown": ("Unknown", "#BBBBBB"),
}


def loops(runs: Sequence[RunResult], styles: Styles) -> Iterator[Chart]:
    for panel in panels(having(runs, "loop_ratio", "auv")):
        if len(panel.runs) > 1 and any(run.metrics["loop_ratio"] for run in panel.runs):
            yield panel.chart(
                "loops",
                "Loop Ratio against AUV",
                "Each run, with 95% intervals; higher and further left is better.",
                "scatter",
                Axis("Loop Ratio", 0, percent=True),
                Axis("AUV", 0),
                [series_of(run, styles, against(run, "loop_ratio", "auv")) for run in panel.runs],
            )


def auv_by_loops(runs: Sequence[RunResult], styles: Styles) -> Iterator[Chart]:
    def with_and_without(row: int, run: RunResult) -> Series:
        looping = dot(run, "auv_with_loops", row)._replace(hollow=True)
        return series_of(run, styles, looping, dot(run, "auv_without_loops", row))

    for panel in panels([run for run in runs if run.shows_cost_of_loops]):
        chart = panel.chart(
            "auv_by_loops",
            "AUV with and without loops",
            "Hollow: episodes with a loop; filled: the rest, which may also have had easier tasks.",
            "dots",
            Axis("AUV", 0),
            Axis(),
            [with_and_without(row, run) for row, run in enumerate(panel.runs)],
        )
        yield replace(chart, rows=row_names(panel.runs), legend=False)


def endings(runs: Sequence[RunResult], styles: Styles) -> Iterator[Chart]:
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
            rows=row_names([run for run, _ in counted]),
        )

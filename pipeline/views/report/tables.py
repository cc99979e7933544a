"""The report's tables of numbers: a row for each run, and no column that is empty."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.intervals import Metrics
from tidegauge.pipeline.analysis.metrics.table import Section, in_section
from tidegauge.pipeline.views.numbers import Written, estimate, solved, spending
from tidegauge.pipeline.views.report.reading import ReadRun
from tidegauge.pipeline.views.text import plain

MOST_KINDS = 30


class RunTable(NamedTuple):
    title: str
    runs: Sequence[ReadRun]
    columns: dict[str, list[Written]]


def headline_table(runs: Sequence[ReadRun]) -> RunTable:
    metrics = [run.result.metrics for run in runs]
    scored = [Written(each["scored"], f"{each['scored']}/{each['planned']}") for each in metrics]
    spent = _columns([spending(run.result) for run in runs], {"tokens": "Tokens", "cost_usd": "Cost"})
    columns = {"Scored": scored} | _columns(metrics, _labels("headline")) | spent
    for row, cell in enumerate(columns.get("AUV", ())):
        if runs[row].result.definition.exploratory:
            columns["AUV"][row] = cell._replace(interval=f"{cell.interval} exploratory")
    return RunTable("Runs", runs, columns)


def detail_tables(runs: Sequence[ReadRun]) -> Iterator[RunTable]:
    for title, names, shown in (
        ("Turns", _labels("turns"), runs),
        ("Knowing when to stop", _labels("control"), [run for run in runs if run.result.controls_its_end]),
        (
            "After a change",
            _labels("recovery"),
            [run for run in runs if "changed_episodes" in run.result.metrics],
        ),
        (
            "Over repeats",
            _labels("repeats"),
            [run for run in runs if any(each.repeat for each in run.scores)],
        ),
    ):
        if columns := _columns([run.result.metrics for run in shown], names):
            yield RunTable(title, shown, columns)
    for task_set in dict.fromkeys(run.task_set for run in runs):
        alike = [run for run in runs if run.task_set == task_set and run.result.metrics["scored"]]
        kinds = sorted({kind for run in alike for kind in run.result.by_kind})
        if 1 < len(kinds) <= MOST_KINDS:
            columns = {plain(kind): [solved(run.result.by_kind.get(kind)) for run in alike] for kind in kinds}
            yield RunTable(f"Solved, by kind of task: {task_set}".removesuffix(": "), alike, columns)


def _labels(section: Section) -> dict[str, str]:
    return {metric.name: metric.label for metric in in_section(section)}


def _columns(rows: Sequence[Metrics], titles: Mapping[str, str]) -> dict[str, list[Written]]:
    return {
        title: [estimate(row, name) for row in rows]
        for name, title in titles.items()
        if any(row.get(name) is not None for row in rows)
    }

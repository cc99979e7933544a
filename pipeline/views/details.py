"""More tables, for task sets in which the controller must know when to stop, or the world changes."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from tidegauge.pipeline.judging.results import RunResult
from tidegauge.pipeline.metrics.summary import Metrics
from tidegauge.pipeline.views.text import plain

CONTROL = {
    "mean_turns": "Mean\nturns",
    "premature_finish_rate": "Premature\nfinish",
    "unverified_finish_rate": "Unverified\nfinish",
    "exhaustion_rate": "Out of\nturns",
    "effective_patch_rate": "Effective\npatches",
    "repeated_failure_rate": "Repeated\nfailures",
}
RECOVERY = {
    "recovery_rate": "Solved\nafterwards",
    "recovery_auv": "AUV from\nthe change",
    "recovery_turns": "Turns\nto solve",
    "invalid_before_change": "Refused\nbefore",
    "invalid_after_change": "Refused\nafter",
}
MOST_KINDS = 8


def detail_tables(runs: Sequence[RunResult]) -> Iterator[Table]:
    if detailed := [run for run in runs if run.controls_its_end]:
        rows = [(run, [_number(run.metrics[name]) for name in CONTROL]) for run in detailed]
        yield _table("Control", [*CONTROL.values()], rows)
    if changed := [run for run in runs if "changed_episodes" in run.metrics]:
        rows = [(run, _recovery(run.metrics)) for run in changed]
        yield _table("After a change", ["Episodes", *RECOVERY.values()], rows)
    for task in dict.fromkeys(run.columns["task"] for run in runs if run.show_kinds):
        alike = [run for run in runs if run.columns["task"] == task]
        kinds = sorted({kind for run in alike for kind in run.by_kind})
        if 1 < len(kinds) <= MOST_KINDS:
            rows = [(run, [_solved(run.by_kind.get(kind)) for kind in kinds]) for run in alike]
            yield _table("Solved, by kind", kinds, rows)


def _table(corner: str, titles: Sequence[str], rows: Sequence[tuple[RunResult, Sequence[str]]]) -> Table:
    columns = [
        Column(Text("\n".join(map(plain, title.split("\n")))), justify="right", overflow="fold")
        for title in titles
    ]
    table = Table(
        Column(corner, overflow="fold"),
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for run, cells in rows:
        table.add_row(Text(plain(run.label), "bold"), *cells)
    return table


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _recovery(metrics: Metrics) -> list[str]:
    cells = [f"{metrics['changed_episodes']}/{metrics['scored']}"]
    for name in RECOVERY:
        low, high = metrics.get(f"{name}_low"), metrics.get(f"{name}_high")
        interval = "" if low is None else f"\n[{_number(low)}, {_number(high)}]"
        cells.append(_number(metrics[name]) + interval)
    return cells


def _solved(metrics: Metrics | None) -> str:
    return f"{metrics['solved']}/{metrics['scored']}" if metrics else "-"

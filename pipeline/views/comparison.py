"""A comparison of two runs, for the terminal and for machines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich import box
from rich.table import Table
from rich.text import Text

from tidegauge.pipeline.analysis.compare import Comparison
from tidegauge.pipeline.analysis.metrics.differences import Difference
from tidegauge.pipeline.views.terminal import Terminal, say
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.wording import counted

MOST_LISTED = 8
_STYLES = {"better": "green", "worse": "red", "inconclusive": ""}
_ALWAYS_SHOWN = ("auv", "success_rate", "loop_ratio")


def print_comparison(comparison: Comparison) -> None:
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        say(plain(f"{name}: {side.label}  ({side.folder})"), stderr=False)
    Terminal().print(Text(), _table(comparison), Text())
    say(_verdict(comparison), f"bold {_STYLES[comparison.verdict or 'inconclusive']}", stderr=False)
    for note in _notes(comparison):
        say(plain(f"- {note}"), stderr=False)


def print_json(comparison: Comparison) -> None:
    print(json.dumps(asdict(comparison), indent=2))


def _table(comparison: Comparison) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    table.add_column("Metric", overflow="fold")
    for title in ("A", "B", "B - A", "95% interval"):
        table.add_column(title, justify="right", overflow="fold")
    table.add_column("B is", overflow="fold")
    for name, each in comparison.metrics.items():
        if each.a or each.b or name in _ALWAYS_SHOWN:
            form = _form(name, each)
            table.add_row(
                name.replace("_per_episode", "*"),
                *(f"{each.a:{form}}", f"{each.b:{form}}", f"{each.difference:+{form}}"),
                Text(f"[{each.low:+{form}}, {each.high:+{form}}]", "dim"),
                Text(each.verdict, _STYLES[each.verdict]),
            )
    return table


def _form(name: str, each: Difference) -> str:
    return ".5f" if name.startswith("cost") else ",.0f" if max(each.a, each.b) >= 100 else ".3f"


def _verdict(comparison: Comparison) -> str:
    if (auv := comparison.metrics.get("auv")) is None:
        return "AUV cannot be compared: no episode has a verdict in both runs."
    opening = "Inconclusive" if auv.verdict == "inconclusive" else f"B is {auv.verdict}"
    change = f"{auv.difference:+.3f} [{auv.low:+.3f}, {auv.high:+.3f}]"
    return f"{opening}: AUV {change} over {comparison.horizon} turns, paired on {counted(auv.tasks, 'task')}."


def _notes(comparison: Comparison) -> Iterator[str]:
    if (effect := comparison.smallest_effect) is not None:
        yield (
            f"The smallest difference in AUV that this many tasks would show, 4 times in 5, is {effect:.2f}."
            if effect < 1
            else "These tasks are too few to show even the largest difference in AUV reliably."
        )
    lists = {
        "B solved more often": comparison.gained,
        "B solved less often": comparison.lost,
        "Only in A, so left out": comparison.a.unshared,
        "Only in B, so left out": comparison.b.unshared,
        "With an unscored episode in A, which success and AUV leave out": comparison.a.unscored,
        "With an unscored episode in B, which success and AUV leave out": comparison.b.unscored,
    }
    yield from (f"{title}: {_listed(tasks)}" for title, tasks in lists.items() if tasks)
    yield from comparison.notes
    yield "AUV is the one primary verdict. The others are not corrected for their number, so they are leads."
    yield "* is per episode. Metrics that are zero in both runs are not listed."


def _listed(tasks: Sequence[str]) -> str:
    more = ", ...; --json lists all" * (len(tasks) > MOST_LISTED)
    return f"{counted(len(tasks), 'task')} ({', '.join(task[:80] for task in tasks[:MOST_LISTED])}{more})."

"""A comparison, for the terminal, for a pull request and for machines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from rich import box
from rich.table import Table
from rich.text import Text

from tidegauge.pipeline.analysis.compare import Comparison
from tidegauge.pipeline.analysis.gates import Outcome
from tidegauge.pipeline.analysis.metrics.differences import Difference, smallest_effect
from tidegauge.pipeline.analysis.metrics.table import METRICS
from tidegauge.pipeline.analysis.verdicts.wording import NOUNS, gap, pair_name, sentences
from tidegauge.pipeline.views.markup import escaped, markdown_table
from tidegauge.pipeline.views.numbers import UNKNOWN
from tidegauge.pipeline.views.terminal import Terminal, say
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.wording import counted

JSON_VERSION = 1
MOST_LISTED = 8
_STYLES = {
    "better": "green",
    "passed": "green",
    "worse": "red",
    "failed": "red",
    "undecided": "yellow",
    "mixed": "yellow",
}
_ALWAYS_SHOWN = ("auv", "success_rate", "loop_ratio")

Rows = list[list[str]]
"""The header comes first, and each row ends with a verdict."""


def print_comparison(comparison: Comparison, gates: Mapping[str, Outcome]) -> None:
    for line in _sides(comparison):
        say(plain(line), stderr=False)
    for rows in _tables(comparison):
        Terminal().print(Text(), _table(rows))
    style = _STYLES.get("mixed" if comparison.whole.verdict == "mixed" else comparison.verdict or "", "")
    verdict = sentences(comparison.whole, comparison.parts)
    say("\n" + "\n".join(map(plain, verdict)), f"bold {style}", stderr=False)
    for note in _notes(comparison):
        say(plain(f"- {note}"), stderr=False)
    for place, (text, (status, reason)) in enumerate(gates.items()):
        say("\n" * (not place) + plain(f"Gate {text}: {status}. {reason}"), _STYLES[status], stderr=False)


def as_markdown(comparison: Comparison, gates: Mapping[str, Outcome]) -> str:
    verdict = " ".join(sentences(comparison.whole, comparison.parts))
    checks = [["Gate", "Result", "Why"], *([text, *outcome] for text, outcome in gates.items())]
    blocks = [
        f"**{escaped(verdict)}**",
        "\n".join(f"- {escaped(line)}" for line in _sides(comparison)),
        *[markdown_table(checks, numbers=False)] * bool(gates),
        *map(markdown_table, _tables(comparison)),
        "\n".join(f"- {escaped(note)}" for note in _notes(comparison)),
    ]
    return "\n\n".join(blocks)


def as_json(comparison: Comparison, gates: Mapping[str, Outcome]) -> str:
    whole, (gained, lost) = comparison.whole, comparison.flipped
    content = {
        "version": JSON_VERSION,
        "a": comparison.a,
        "b": comparison.b,
        "horizon": whole.horizon,
        "shared_tasks": len({a.task_id for a, _ in whole.pairs}),
        "primary": whole.primary,
        "verdict": comparison.verdict,
        "summary": " ".join(sentences(whole, comparison.parts)),
        "exploratory": whole.exploratory,
        "smallest_effect": smallest_effect(whole.pairs, whole.horizon) if whole.difference("auv") else None,
        "metrics": comparison.metrics,
        "pairs": [
            {
                "a": str(part.matches[0].a.folder),
                "b": str(part.matches[0].b.folder),
                "metrics": {name: found for name in NOUNS if (found := part.difference(name))},
            }
            for part in comparison.parts
        ],
        "gates": [{"gate": text, **outcome._asdict()} for text, outcome in gates.items()],
        "gained": gained,
        "lost": lost,
        "notes": comparison.notes,
    }
    return json.dumps(content, indent=2, default=asdict)


def _sides(comparison: Comparison) -> list[str]:
    return [
        f"{name}: {side.label}  ({side.folder})" for name, side in (("A", comparison.a), ("B", comparison.b))
    ]


def _tables(comparison: Comparison) -> Iterator[Rows]:
    shown = {*_ALWAYS_SHOWN, *(comparison.whole.table.keys() - METRICS.keys())}
    metrics = {name: each for name, each in comparison.metrics.items() if each.a or each.b or name in shown}
    rows = [[name.replace("_per_episode", "*"), *_figures(name, each)] for name, each in metrics.items()]
    yield [["Metric", "A", "B", "B - A", "95% interval", "B is"], *rows]
    if comparison.parts:
        names, rows = [name for name in ("success_rate", "auv") if name in metrics], []
        for part in comparison.parts:
            gaps = [gap(name, found) if (found := part.difference(name)) else UNKNOWN for name in names]
            rows.append([pair_name(part.matches[0]), *gaps, part.verdict])
        yield [["Pair of runs", *(f"{name}, B - A" for name in names), "B is"], *rows]


def _figures(name: str, each: Difference) -> list[str]:
    form = ".5f" if name.startswith("cost") else ",.0f" if max(each.a, each.b) >= 100 else ".3f"
    interval = f"[{each.low:+{form}}, {each.high:+{form}}]"
    verdict = "left open" if each.hangs_on_unknown else each.verdict
    return [f"{each.a:{form}}", f"{each.b:{form}}", f"{each.difference:+{form}}", interval, verdict]


def _table(rows: Rows) -> Table:
    header, *body = rows
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for title in header:
        table.add_column(title, justify="right" if title in header[1:-1] else "left", overflow="fold")
    for *cells, verdict in body:
        table.add_row(*(Text(plain(cell)) for cell in cells), Text(verdict, _STYLES.get(verdict, "")))
    return table


def _notes(comparison: Comparison) -> Iterator[str]:
    whole, (gained, lost) = comparison.whole, comparison.flipped
    if whole.difference("auv") and (effect := smallest_effect(whole.pairs, whole.horizon)) is not None:
        yield (
            f"The smallest difference in AUV that this many tasks would show, 4 times in 5, is {effect:.2f}."
            if effect < 1
            else "These tasks are too few to show even the largest difference in AUV reliably."
        )
    lists = {
        "B solved more often": gained,
        "B solved less often": lost,
        "Only in A, so left out": comparison.a.unshared,
        "Only in B, so left out": comparison.b.unshared,
        "With an unscored episode in A": comparison.a.unscored,
        "With an unscored episode in B": comparison.b.unscored,
    }
    yield from (f"{title}: {_listed(tasks)}" for title, tasks in lists.items() if tasks)
    yield from comparison.notes
    if any(each.unknown for each in comparison.metrics.values()):
        yield "The table's figures leave out unscored pairs. Its verdicts hold however those would have gone."
    primary = NOUNS[whole.primary]
    yield f"The verdict rests on {primary}. The other rows are leads, not corrected for their number."
    yield "A star means per episode. Those of our metrics that are zero on both sides are not listed."


def _listed(tasks: Sequence[str]) -> str:
    more = ", ...; --json lists all" * (len(tasks) > MOST_LISTED)
    return f"{counted(len(tasks), 'task')} ({', '.join(task[:80] for task in tasks[:MOST_LISTED])}{more})."

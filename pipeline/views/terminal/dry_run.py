"""`dry_run=true`: what a launch would do. It calls nothing and writes nothing."""

from collections.abc import Sequence, Set

from rich.table import Column, Table
from rich.text import Text

from tidegauge.pipeline.analysis.naming.labels import labels
from tidegauge.pipeline.spec.plan import Plan
from tidegauge.pipeline.views.terminal import Terminal, say
from tidegauge.pipeline.views.text import plain


def print_dry_run(plan: Plan, done: Sequence[Set[tuple[str, int]]]) -> None:
    """`done` holds each run's finished episodes."""
    numbers = (Column(title, justify="right") for title in ("episodes", "done", "to play", "most calls"))
    table = Table(Column("run", overflow="fold"), *numbers, box=None)
    total = 0
    for run, label, own in zip(plan.runs, labels([run.definition for run in plan.runs]), done, strict=True):
        asked = len(run.episodes)
        lacking = len({*run.episodes} - own)
        calls = lacking * run.most_calls
        total += calls
        table.add_row(
            Text(plain(label)), *(f"{number:,}" for number in (asked, asked - lacking, lacking, calls))
        )
    Terminal().print(table)
    say(f"At most {total:,} model calls, retries aside. Nothing was called or written.", stderr=False)
    if any(own and not run.sees_all_inputs for run, own in zip(plan.runs, done, strict=True)):
        say("A launch checks the finished episodes, and plays those again that no longer hold.", stderr=False)
    if any(run.definition.outside for run in plan.runs):
        say("An outside agent may make more calls that are no turns, such as a subagent's.", stderr=False)

"""`dry_run=true`: what a launch would do. It calls nothing and writes nothing."""

from rich.table import Column, Table
from rich.text import Text

from tidegauge.pipeline.analysis.naming import labels
from tidegauge.pipeline.spec.plan import Plan
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.views.terminal import Terminal, say
from tidegauge.pipeline.views.text import plain


def print_dry_run(plan: Plan) -> None:
    sweep = SweepFolder.named(plan.options)
    numbers = (Column(title, justify="right") for title in ("episodes", "done", "to play", "most calls"))
    table = Table(Column("run", overflow="fold"), *numbers, box=None)
    total = 0
    for run, label in zip(plan.runs, labels([run.definition for run in plan.runs]), strict=True):
        asked = len(run.episodes)
        lacking = len(run.lacking(sweep.folder_for(run).endings() if sweep else {}))
        calls = lacking * run.most_calls
        total += calls
        table.add_row(
            Text(plain(label)), *(f"{number:,}" for number in (asked, asked - lacking, lacking, calls))
        )
    Terminal().print(table)
    say(f"At most {total:,} model calls, retries aside. Nothing was called or written.", stderr=False)
    if any(run.definition.outside for run in plan.runs):
        say("An outside agent may make more calls that are no turns, such as a subagent's.", stderr=False)

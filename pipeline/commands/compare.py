"""`tidegauge compare`, and its gates."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from tidegauge.pipeline.analysis import gates
from tidegauge.pipeline.analysis.compare import Comparison, compare
from tidegauge.pipeline.analysis.selection import select
from tidegauge.pipeline.analysis.verdicts.wording import change
from tidegauge.pipeline.views.comparison import as_json, as_markdown, print_comparison
from tidegauge.pipeline.views.terminal import say, tolerate_any_encoding
from tidegauge.tasks.errors import UserError


@dataclass(kw_only=True)
class CompareRequest:
    sides: Sequence[str]
    where: Sequence[str]
    horizon: int | None
    json: bool
    markdown: bool
    gates: Sequence[str]
    fail_on_regression: bool


def judge(request: CompareRequest) -> set[str]:
    """Print the comparison. Returns the statuses that its gates came to."""
    sides = select(request.sides, request.where)
    if len(sides) != 2:
        raise UserError(
            "That names one run. Give a second folder, or a sweep and two settings such as model=a model=b."
        )
    comparison = compare(sides[0], sides[1], request.horizon)
    outcomes = {text: gates.parse(text, comparison.whole.table).check(comparison) for text in request.gates}
    if request.json or request.markdown:
        tolerate_any_encoding(sys.stdout)
        print((as_json if request.json else as_markdown)(comparison, outcomes))
    else:
        print_comparison(comparison, outcomes)
    statuses: set[str] = {each.status for each in outcomes.values()}
    return statuses | {_regression(comparison)} if request.fail_on_regression else statuses


def _regression(comparison: Comparison) -> str:
    """`--fail-on-regression` goes by AUV, and by success only for logs that have no turns."""
    auv, success = map(comparison.whole.difference, ("auv", "success_rate"))
    if (decisive := auv or success) is None:
        raise UserError("--fail-on-regression needs AUV, but no episode has a verdict in both runs.")
    if decisive.verdict == "worse":
        return "failed"
    if success and success.verdict == "worse":
        say(
            f"WARNING: B solves credibly fewer tasks. It takes {change('success_rate', success)}.\n"
            "--fail-on-regression looks only at AUV, and lets that pass. --gate success_rate would stop it.",
            "bold red",
        )
    if comparison.a.complete and comparison.b.complete:
        return "passed"
    say("Episodes are missing or ended in error, and may hide a regression.", "yellow")
    return "undecided"

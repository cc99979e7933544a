"""`tidegauge compare`, and its gates."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegauge.pipeline.analysis import gates
from tidegauge.pipeline.analysis.compare import compare
from tidegauge.pipeline.analysis.selection import select
from tidegauge.pipeline.execution.gateway_runs import finish_if_killed
from tidegauge.pipeline.views.comparison import as_json, as_markdown, print_comparison
from tidegauge.pipeline.views.terminal import tolerate_any_encoding
from tidegauge.tasks.errors import UserError


@dataclass(kw_only=True)
class CompareRequest:
    sides: Sequence[str]
    where: Sequence[str]
    horizon: int | None
    json: bool
    markdown: bool
    gates: Sequence[str]


def judge(request: CompareRequest) -> set[str]:
    """Print the comparison. Returns the statuses that its gates came to."""
    for side in request.sides:
        finish_if_killed(Path(side))
    sides = select(request.sides, request.where)
    if len(sides) != 2:
        raise UserError(
            "That names one run. Give a second folder, or a sweep and two settings such as model=a model=b."
        )
    comparison = compare(sides[0], sides[1], request.horizon)
    outcomes = {text: gates.check(text, comparison) for text in request.gates}
    if request.json or request.markdown:
        tolerate_any_encoding(sys.stdout)
        print((as_json if request.json else as_markdown)(comparison, outcomes))
    else:
        print_comparison(comparison, outcomes)
    return {each.status for each in outcomes.values()}

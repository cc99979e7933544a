"""What a sweep paid, against what its runs would have cost apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple

from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.store import journal
from tidegauge.pipeline.store.lines import replace
from tidegauge.pipeline.views.terminal import spent
from tidegauge.tasks.record.episode import Usage


def write_savings(sweep: Path, runs: Sequence[RunResult]) -> str | None:
    """Write spending.json, and word it. Paid is all that the journal holds, from every launch."""
    if not (paid := journal.total_usage(sweep)).calls:
        return None
    totals: list[list[Any]] = [
        [run.metrics[prefix + name] for name in Usage.__struct_fields__]
        for run in runs
        for prefix in ("", *(f"{role}_" for role in run.environment_roles))
    ]
    apart = Usage.total(Usage(*total) for total in totals if total[0])
    pairs = zip(astuple(apart), astuple(paid), strict=True)
    saved = Usage(*(None if None in pair else max(0, pair[0] - pair[1]) for pair in pairs))
    content = msgspec.json.encode({"version": 1, "paid": paid, "apart": apart, "saved": saved})
    replace(sweep / "spending.json", [msgspec.json.format(content), b"\n"])
    words = f"Paid in all: {_worded(paid)}."
    return f"{words} Sharing replies saved {_worded(saved)}." if saved.calls else words


def _worded(usage: Usage) -> str:
    return spent(Progress(calls=usage.calls or 0, tokens=usage.tokens or 0, cost=usage.cost_usd or 0))

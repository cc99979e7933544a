"""What a sweep paid, against what its runs would have cost apart."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from tidegauge.pipeline.analysis.results import RunResult
from tidegauge.pipeline.store import journal
from tidegauge.pipeline.store.lines import replace

_NAMES = ("calls", "prompt_tokens", "completion_tokens", "cost_usd")


def write_savings(sweep: Path, runs: Sequence[RunResult]) -> str | None:
    """Write spending.json, and word it. Paid is all that the journal holds, from every launch."""
    usage = journal.total_usage(sweep)
    if not usage.calls:
        return None
    paid: dict[str, float | None] = {name: getattr(usage, name) for name in _NAMES}
    counted = [run.metrics for run in runs if run.metrics["calls"]]
    apart = {name: _total([metrics[name] for metrics in counted]) for name in _NAMES}
    saved = {name: _less(apart[name], paid[name]) for name in _NAMES}
    content = msgspec.json.encode({"version": 1, "paid": paid, "apart": apart, "saved": saved})
    replace(sweep / "spending.json", [msgspec.json.format(content), b"\n"])
    words = f"Paid in all: {_worded(paid)}."
    return f"{words} Sharing replies saved {_worded(saved)}." if saved["calls"] else words


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(value or 0 for value in values)


def _less(apart: float | None, paid: float | None) -> float | None:
    return None if apart is None or paid is None else max(0, apart - paid)


def _worded(spent: dict[str, float | None]) -> str:
    tokens, cost = _total([spent["prompt_tokens"], spent["completion_tokens"]]), spent["cost_usd"]
    parts = f"{spent['calls']:,} calls", tokens and f"{tokens:,} tokens", cost and f"${cost:,.4f}"
    return ", ".join(part for part in parts if isinstance(part, str))

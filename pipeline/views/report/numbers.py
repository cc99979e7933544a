"""How the report writes a metric."""

from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.intervals import Metrics, interval_of
from tidegauge.pipeline.analysis.metrics.table import METRICS

UNKNOWN = "\N{EN DASH}"


class TableCell(NamedTuple):
    value: float | None
    """What the cell sorts by."""
    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text}\xa0{self.interval}".strip()


def estimate(metrics: Metrics, name: str) -> TableCell:
    value = metrics.get(name)
    if value is None:
        return TableCell(None, UNKNOWN)
    if name == "cost_usd":
        return TableCell(value, "<$0.01" if 0 < value < 0.01 else f"${value:,.2f}")
    form = METRICS[name].form if name in METRICS else ",.0f"
    interval = interval_of(metrics, name)
    bounds = f"[{interval.low:{form}},\xa0{interval.high:{form}}]" if interval else ""
    return TableCell(value, f"{value:{form}}", bounds)

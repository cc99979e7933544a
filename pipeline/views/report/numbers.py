"""How the report writes a metric."""

from typing import NamedTuple

from tidegauge.pipeline.metrics.intervals import Interval
from tidegauge.pipeline.metrics.summary import Metrics

UNKNOWN = "\N{EN DASH}"


class Cell(NamedTuple):
    value: float | None
    """What the cell sorts by."""
    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text}\xa0{self.interval}".strip()


def interval_of(metrics: Metrics, name: str) -> Interval | None:
    value, low, high = (metrics.get(name + end) for end in ("", "_low", "_high"))
    return None if value is None or low is None or high is None else Interval(value, low, high)


def estimate(metrics: Metrics, name: str) -> Cell:
    value = metrics.get(name)
    if value is None:
        return Cell(None, UNKNOWN)
    if name == "cost_usd":
        return Cell(value, "<$0.01" if 0 < value < 0.01 else f"${value:,.2f}")
    form = _form(name)
    interval = interval_of(metrics, name)
    bounds = f"[{interval.low:{form}},\xa0{interval.high:{form}}]" if interval else ""
    return Cell(value, f"{value:{form}}", bounds)


def _form(name: str) -> str:
    if name == "memory_index":
        return "+.3f"
    if "auv" in name:
        return ".3f"
    if name.endswith(("tokens", "episodes")):
        return ",.0f"
    return ".1f" if name.endswith("turns") else ".1%"

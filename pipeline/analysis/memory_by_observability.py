"""The Memory Index, summarised by whether a task set shows its whole state."""

from collections import defaultdict
from collections.abc import Sequence
from math import hypot
from statistics import fmean
from typing import NamedTuple

from tidegauge.pipeline.analysis.run_result import RunResult


class Summary(NamedTuple):
    arm: str
    observability: str
    task_sets: str
    memory_index: float
    memory_index_low: float
    memory_index_high: float


def memory_by_observability(runs: Sequence[RunResult]) -> list[Summary]:
    """For each agent, the mean over task sets. They are independent, so their errors add in squares."""
    indexed = [
        run for run in runs if run.definition.observability and run.metrics["memory_index"] is not None
    ]
    groups = defaultdict(list)
    for run in indexed:
        words = run.label.removeprefix(f"{run.columns['task']}, ").split(", ")
        arm = ", ".join(word for word in words if not word.startswith("task."))
        groups[arm, str(run.definition.observability)].append(run)

    summaries = []
    for (arm, observability), alike in sorted(groups.items()):
        mid, low, high = (
            [run.metrics[f"memory_index{end}"] or 0 for run in alike] for end in ("", "_low", "_high")
        )
        below, above = (
            hypot(*(a - b for a, b in zip(mid, end, strict=True))) / len(alike) for end in (low, high)
        )
        task_sets = " ".join(dict.fromkeys(str(run.columns["task"]) for run in alike))
        summaries.append(
            Summary(arm, observability, task_sets, fmean(mid), fmean(mid) - below, fmean(mid) + above)
        )
    return summaries if len(indexed) > len({summary.arm for summary in summaries}) else []

"""What a run is called in tables and charts."""

from collections.abc import Sequence

from tidegauge.pipeline.analysis.naming.labels import parts_of
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.text import plain


def name_of(run: RunResult) -> str:
    return plain(run.label) + ("" if run.uses_model else " (baseline)")


def row_names(runs: Sequence[RunResult]) -> list[str]:
    """With their task sets, where two runs have one name."""
    alike = len({*map(name_of, runs)}) < len(runs)
    return [f"{plain(run.task_set)}, {name_of(run)}" if alike else name_of(run) for run in runs]


def agent_of(run: RunResult, among: Sequence[RunResult]) -> str:
    """Its label, less what only tells its task set, so that an agent has one name on all of them."""
    peers = [other for other in among if other.task_set == run.task_set]

    def of_the_task_set(word: str) -> bool:
        key, equals, _ = word.partition("=")
        if equals and (key == "max_turns" or key.startswith("task.")):
            return all(other.columns.get(key) == run.columns.get(key) for other in peers)
        return key == "horizon" if equals else word == run.columns.get("task")

    return ", ".join(word for word in parts_of(run.label) if not of_the_task_set(word)) or run.label

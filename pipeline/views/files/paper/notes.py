"""What the reader of a paper must be told about a run or a task set."""

from collections.abc import Iterator, Sequence

from tidegauge.pipeline.analysis.health import ESTIMATED_COST
from tidegauge.pipeline.analysis.run_result import RunResult


def notes_on(run: RunResult, column: Sequence[RunResult]) -> Iterator[str]:
    definition, scored = run.definition, run.metrics["scored"]
    if not run.complete or (scored and scored != run.metrics["planned"]):
        yield "Incomplete: some episodes are missing or unscored"
    if run.labelled_verdicts:
        yield "Success is model-labelled in some or all episodes"
    if len(tasks_of([run])) < len(tasks_of(column)):
        yield "Played only some of the tasks"
    if not definition.has_no_tasks and (budget := definition.config["max_turns"]) != run.horizon:
        yield f"Played for {budget} turns{', so AUV is a lower bound' if budget < run.horizon else ''}"
    if any((each.solve_turn or 0) > run.horizon for each in run.scores):
        yield "Success includes episodes that were solved after the horizon"
    if ESTIMATED_COST in run.warnings:
        yield "Cost is estimated from list prices"
    if definition.exploratory:
        yield "Exploratory: the horizon was chosen from the data"
    if run.manifest.shown_at:
        yield "Extended after its results were seen"
    if (looks := run.manifest.looks) and looks.reached < looks.count:
        yield "Stopped at an early look, which tends to overstate a difference"


def tasks_of(runs: Sequence[RunResult]) -> set[str]:
    return {each.task_id for run in runs for each in run.planned}


def horizon_of(column: Sequence[RunResult]) -> int | None:
    """None for logs of verdicts alone."""
    timed = (run for run in column if run.metrics["auv"] is not None or run.metrics["turns"])
    return max((run.horizon for run in timed), default=None)

"""Made-up episodes and runs for the tests of metrics and views."""

from pathlib import Path

from tests.pipeline.views.reports import manifest
from tidegauge.pipeline.analysis.caveats import caveats
from tidegauge.pipeline.analysis.metrics.summary import success_curve, summarize
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.tasks.record.episode import Episode, Turn


def turn(state="A", action="x", valid=True, progress=0.0, **fields):
    return Turn(state=state, action=action, observation="", valid=valid, progress=progress, **fields)


def episode(task, turns=2, ending="solved", looping=False, **fields):
    steps = [turn(state="A" if looping else str(n)) for n in range(turns)]
    success = None if ending in ("error", "unknown") else ending == "solved"
    return Episode(task_id=str(task), turns=steps, ending=ending, success=success, **fields)


def many(count=12, **fields):
    return [episode(n, **fields) for n in range(count)]


def played(task, turns=3, ending="solved", **fields):
    """The score of an episode; a number of `turns` gives that many with no loop."""
    if isinstance(turns, int):
        turns = [turn(state=str(n)) for n in range(turns)]
    success = None if ending in ("error", "unknown") else ending == "solved"
    return score(Episode(task_id=str(task), turns=turns, ending=ending, success=success, **fields))


def solved_at(solve_turns, **fields):
    return [played(n, k or 5, "solved" if k else "failed", **fields) for n, k in enumerate(solve_turns)]


def result(
    label, scores=None, horizon=10, planned=None, uses_model=True, task="lake", warnings=(), **metrics
):
    scores = solved_at([1, 2, 4, None]) if scores is None else scores
    metrics = summarize(scores, horizon, planned) | metrics
    stored = manifest(label, scores, task=task, horizon=horizon, baseline=not uses_model)
    return RunResult(
        folder=Path(f"{task}-{label}"),
        label=label,
        columns={"task": task, "model": label, "max_turns": horizon},
        manifest=stored,
        task_set=task,
        scores=scores,
        stored=None,
        outlines={},
        by_kind={},
        horizon=horizon,
        metrics=metrics,
        curve=success_curve(scores, horizon),
        warnings=[*caveats(stored, scores, metrics, horizon), *warnings],
    )

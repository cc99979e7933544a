"""What the page's scripts are given. scripts/data.js reads it."""

import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.charts import ENDINGS, Chart
from tidegauge.pipeline.views.charts.style import style_of
from tidegauge.pipeline.views.names import name_of
from tidegauge.pipeline.views.report.sample import EpisodeRef
from tidegauge.pipeline.views.text import plain


def link_keys(runs: Sequence[RunResult]) -> dict[RunResult, str]:
    """What names each run in links, which is the same when the report is rebuilt."""
    keys: dict[RunResult, str] = {}
    for number, run in enumerate(runs):
        name = plain(run.folder.name)
        keys[run] = f"{name}~{number}" if name in keys.values() else name  # Joined sweeps may share names.
    return keys


def page_data(
    sweep: Path, runs: Sequence[RunResult], charts: Sequence[Chart], sample: Sequence[EpisodeRef]
) -> str:
    """JSON with no `<`, so that nothing in it can end its element or open a comment."""
    numbers = {run.folder: number for number, run in enumerate(runs)}
    tasks = {task: n for n, task in enumerate(dict.fromkeys(s.task_id for run in runs for s in run.scores))}
    lines = {place: line for line, place in enumerate(sample)}
    data = {
        "endings": ENDINGS,
        "tasks": list(tasks),
        "charts": charts,
        "runs": [
            {
                "key": key,
                "name": name_of(run),
                "taskSet": plain(run.task_set),
                "horizon": run.horizon,
                "style": style_of(run, runs),
                "folder": shlex.quote(plain(os.path.relpath(run.folder, sweep))),
                "episodes": [
                    _episode(s, tasks[s.task_id], lines.get(EpisodeRef(run, s.task_id, s.repeat)))
                    for s in run.scores
                ],
                "titles": [(each.task_id, plain(each.title)) for each in run.profile.episodes if each.title],
                **_members(run),
            }
            for run, key in link_keys(runs).items()
        ],
    }
    # A chart's series names its run by folder, and the page by number.
    return msgspec.json.encode(data, enc_hook=numbers.__getitem__).decode().replace("<", "\\u003c")


def _episode(score: Score, task: int, line: int | None) -> tuple[object, ...]:
    return task, score.repeat, score.ending, score.success, score.turns, score.loop_turns, line


def _members(run: RunResult) -> dict[str, list[tuple[str, list[int]]]]:
    """Each failure group and each label, with the places of its episodes among the run's."""
    places = {(each.task_id, each.repeat): place for place, each in enumerate(run.scores)}
    labelled = defaultdict(list)
    for key, outline in run.outlines.items():
        for label in outline.labels:
            labelled[f"{label.name}={label.answer}"].append(places[key])
    groups = [
        (plain(group.name), [places[each.task_id, each.repeat] for each in group.episodes])
        for group in run.profile.failures
    ]
    return {"groups": groups, "labels": sorted(labelled.items())}

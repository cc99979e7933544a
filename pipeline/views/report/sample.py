"""Which episodes travel inside the report, each compressed so that the page opens only those it shows."""

import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

import msgspec

from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.views.report.reading import EpisodeRef, ReadRun
from tidegauge.tasks.contract import Task

MOST_JSON_BYTES = 60_000_000
"""Bounds the time to build the report, and the memory that a search of it takes."""
MOST_PACKED_BYTES = 15_000_000
"""A mail adds a third to a file's size, and the report should still pass a limit of 25 MB there."""


def pack_sample(runs: Sequence[ReadRun], cited: Iterable[EpisodeRef]) -> dict[EpisodeRef, str]:
    """The episodes that fit, as base64 of deflated JSON. Those `cited` by the page go first."""
    sizes = {place: size for run in runs for place, size in run.sizes.items()}
    wanted = dict.fromkeys([*(place for place in cited if place in sizes), *_most_telling_first(runs)])
    chosen = _within(MOST_JSON_BYTES, wanted, sizes)
    packed = {place: text for run in runs for place, text in _pack(run, set(chosen)).items()}
    kept = _within(MOST_PACKED_BYTES, chosen, {place: len(text) for place, text in packed.items()})
    return {place: packed[place] for place in kept}


def _most_telling_first(runs: Sequence[ReadRun]) -> list[EpisodeRef]:
    """The runs take turns, all in one order of tasks, so that an episode has others to stand beside."""
    tasks = defaultdict(list)
    for run in runs:
        for each in run.scores:
            tasks[run.task_set, each.task_id].append(each)
    ranks = {task: _rank(scores) for task, scores in tasks.items()}

    def queue(run: ReadRun) -> list[EpisodeRef]:
        ordered = sorted(run.scores, key=lambda s: (ranks[run.task_set, s.task_id], s.task_id, s.repeat))
        return [*map(run.place, ordered)]

    return [place for place in chain.from_iterable(zip_longest(*map(queue, runs))) if place]


def _rank(scores: Sequence[Score]) -> tuple[bool, int]:
    """Tasks that one run solved and another failed, then by how many episodes failed or looped."""
    disputed = {True, False} <= {each.success for each in scores}
    return not disputed, -sum((not each.success) + bool(each.loop_turns) for each in scores)


def _within(budget: int, places: Iterable[EpisodeRef], sizes: Mapping[EpisodeRef, int]) -> list[EpisodeRef]:
    kept = []
    for place in places:
        if sizes[place] <= budget:
            budget -= sizes[place]
            kept.append(place)
    return kept


def _pack(run: ReadRun, chosen: set[EpisodeRef]) -> dict[EpisodeRef, str]:
    tasks = run.folder.tasks()
    packed = {}
    for episode in run.folder.episodes():
        if (place := run.place(episode)) in chosen:
            lake = _lake(tasks.get(episode.task_id))
            content = msgspec.json.encode({"episode": episode, "loops": episode.loop_marks(), "lake": lake})
            packed[place] = b64encode(zlib.compress(content)).decode()
    return packed


def _lake(task: Task | None) -> object:
    """The map, for a lake that was told in words. No other task's data is copied: it may hold answers."""
    return task.data.get("map") if task and isinstance(task.data, dict) else None

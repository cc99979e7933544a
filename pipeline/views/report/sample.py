"""Which episodes travel inside the report, each compressed so that the page opens only those it shows."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec
from isal import isal_zlib
from msgspec.structs import replace

from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.store.run_files.labels import RunLabels
from tidegauge.pipeline.store.run_folder import EpisodeKey
from tidegauge.pipeline.views.report.images import LEFT_OUT, USUAL_BYTES, ImageBudget, confined
from tidegauge.tasks.contract import Task
from tidegauge.tasks.record.conversation.finishing import name_members
from tidegauge.tasks.record.loops import loops_in

MOST_JSON_BYTES = 60_000_000
"""Of the episodes in a report. It bounds the time to build one and the memory to search it."""
MOST_PACKED_BYTES = 15_000_000
"""A mail adds a third to a file's size, and the report should still pass a limit of 25 MB there."""
MOST_URL_BYTES = 300_000_000
"""Bounds the memory that images take before they are scaled down."""


class EpisodeRef(NamedTuple):
    run: RunResult
    task_id: str
    repeat: int


def pack_sample(runs: Sequence[RunResult], cited: Iterable[EpisodeRef]) -> dict[EpisodeRef, str]:
    """The episodes that fit, those `cited` by the page first.

    Each is a line of words: its deflated JSON in base64, and then each of its images.
    """
    outlines = {EpisodeRef(run, *key): each for run in runs for key, each in run.outlines.items()}
    sizes = {place: each.size for place, each in outlines.items()}
    wanted = dict.fromkeys([*(place for place in cited if place in sizes), *_most_telling_first(runs)])
    chosen = _within(MOST_JSON_BYTES, wanted, sizes)
    images = {place: outlines[place].image_sizes for place in chosen}
    urls = _within(MOST_URL_BYTES, chosen, {place: sum(lengths) for place, lengths in images.items()})

    for_images = min(MOST_PACKED_BYTES // 2, USUAL_BYTES * sum(map(len, images.values())))
    packed, found = _pack_texts(chosen, set(urls), MOST_PACKED_BYTES - for_images)
    budget = ImageBudget(MOST_PACKED_BYTES - sum(map(len, packed.values())))

    def line(place: EpisodeRef) -> str:
        shown = budget.pack(found[place]) if place in found else [LEFT_OUT] * len(images[place])
        return " ".join([packed[place], *shown])

    return {place: line(place) for place in packed}


def _pack_texts(
    chosen: Sequence[EpisodeRef], with_images: set[EpisodeRef], room: int
) -> tuple[dict[EpisodeRef, str], dict[EpisodeRef, list[str]]]:
    """As many as fit in `room`. Also gives the URLs that were taken out of the episodes `with_images`."""
    readers = {run: _ContentReader(run) for run in {place.run for place in chosen}}
    packed, urls = {}, dict[EpisodeRef, list[str]]()
    for place in chosen:
        content, images = readers[place.run].read((place.task_id, place.repeat))
        text = b64encode(isal_zlib.compress(content, isal_zlib.ISAL_BEST_COMPRESSION)).decode()
        if len(text) <= room:
            packed[place], room = text, room - len(text)
            urls |= {place: images} if place in with_images else {}
        elif room < MOST_PACKED_BYTES // 100:  # It is not worth packing all the rest to fill that.
            break
    return packed, urls


def _most_telling_first(runs: Sequence[RunResult]) -> list[EpisodeRef]:
    """The runs take turns, all in one order of tasks, so that an episode has others to stand beside."""
    tasks = defaultdict(list)
    for run in runs:
        for each in run.scores:
            tasks[run.task_set, each.task_id].append(each)
    ranks = {task: _rank(scores) for task, scores in tasks.items()}

    def queue(run: RunResult) -> list[EpisodeRef]:
        ordered = sorted(run.scores, key=lambda s: (ranks[run.task_set, s.task_id], s.task_id, s.repeat))
        return [EpisodeRef(run, each.task_id, each.repeat) for each in ordered]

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


class _ContentReader:
    """What the viewer needs of one run's episodes."""

    def __init__(self, run: RunResult) -> None:
        self._run, self._stored = run, run.stored.reader()
        self._tasks, self._labels = run.stored.tasks(), RunLabels(run.stored)
        self._checks = {(each.task_id, each.repeat): each.checks for each in run.profile.episodes}

    def read(self, key: EpisodeKey) -> tuple[bytes, list[str]]:
        """As JSON, and the URLs of its images."""
        run, episode = self._run, self._labels.judged(self._stored(key))
        name_members(episode)
        content = {
            "episode": replace(episode, images=[]),
            "loops": episode.loop_marks(),
            "subagentLoops": [loops_in(each.turns) for each in episode.subagents],
            "checks": self._checks.get(key, ()),
            "lake": _lake(self._tasks.get(episode.task_id)),
            "labels": [(label, self._labels.sets[label.name].model) for label in run.outlines[key].labels],
        }
        images = episode.images
        if images and run.definition.imported:
            images = confined(images, Path(run.definition.config["path"]))
        return msgspec.json.encode(content), images


def _lake(task: Task | None) -> object:
    """The map, for a lake that was told in words. No other task's data is copied: it may hold answers."""
    return task.data.get("map") if task and isinstance(task.data, dict) else None

"""The one pass over a run's episodes. It keeps their numbers, and none of their long texts."""

from collections.abc import Mapping
from concurrent.futures import Executor
from itertools import accumulate

from tidegauge.pipeline.analysis.additive import Additive
from tidegauge.pipeline.analysis.behaviour.episode import Behaviour, behaviour_of
from tidegauge.pipeline.analysis.health import Health
from tidegauge.pipeline.analysis.metrics.custom import OwnNumbers, own_numbers
from tidegauge.pipeline.analysis.metrics.facts import Facts
from tidegauge.pipeline.analysis.metrics.model_labels import LabelMetrics
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.analysis.outlines import Outline, outline_of
from tidegauge.pipeline.store.run_files.labels import RunLabels
from tidegauge.pipeline.store.run_folder import EpisodeKey, RunFolder
from tidegauge.tasks.record.conversation.finishing import name_members

HELPERS_SHARE = 0.45
"""Of a run's bytes. It is less than half, since the helper must also send its results back."""


class _Openings(dict[str, str]):
    """By task, that of its first episode."""

    def __add__(self, later: "_Openings") -> "_Openings":
        return _Openings(self | later | self)


class Scored(Additive):
    """Some of a run's episodes, in the order of the tasks."""

    def __init__(self) -> None:
        self.scores: list[Score] = []
        self.own_numbers: list[OwnNumbers] = []
        """One for each score."""
        self.retries: list[Score] = []
        self.behaviours: list[Behaviour] = []
        self.outlines: list[tuple[EpisodeKey, Outline]] = []
        self.openings = _Openings()
        self.health, self.labels = Health(), LabelMetrics()


def score_episodes(folder: RunFolder, helper: Executor | None, *, profiled: bool, outlined: bool) -> Scored:
    """A `helper` takes the later episodes."""
    sizes = folder.sizes()
    if not helper:
        return _score(folder, sizes, profiled, outlined)
    own = sum(sizes.values()) * (1 - HELPERS_SHARE)
    later = {key: sizes[key] for key, end in zip(sizes, accumulate(sizes.values()), strict=True) if end > own}
    helped = helper.submit(_score, folder, later, profiled, outlined)
    scored = _score(folder, {key: sizes[key] for key in sizes if key not in later}, profiled, outlined)
    scored += helped.result()
    return scored


def _score(folder: RunFolder, sizes: Mapping[EpisodeKey, int], profiled: bool, outlined: bool) -> Scored:
    scored, labels, manifest = Scored(), RunLabels(folder), folder.manifest
    for stored in folder.episodes(sizes):
        episode = scored.labels.judged(stored, labels)
        name_members(episode)
        facts = Facts(episode)
        if manifest.is_further_try(episode.repeat):
            scored.retries.append(score(episode, facts))
            continue
        scored.scores.append(score(episode, facts))
        if profiled and not manifest.definition.baseline:
            scored.behaviours.append(behaviour_of(facts))
        if episode.log and manifest.definition.choices["task"] == "imported":
            scored.openings.setdefault(episode.task_id, episode.opening)
        if outlined:
            key = episode.task_id, episode.repeat
            scored.outlines.append((key, outline_of(facts, sizes[key], labels.of(episode))))
        scored.labels.add_metrics(episode, labels)
        scored.own_numbers.append(own_numbers(episode))
        scored.health.add(episode)
    return scored

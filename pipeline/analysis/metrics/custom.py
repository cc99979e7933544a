"""The user's own metrics, as further entries of the table. Which there are depends on the run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import nan
from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.pooling import MeanAmount
from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.pipeline.spec.custom_metric import MetricDeclaration
from tidegauge.pipeline.spec.keys import GROUPS
from tidegauge.tasks.common.wording import slug
from tidegauge.tasks.record.episode import Episode, Usage

MOST_CUSTOM_METRICS = 100

# The other columns of results.csv, and of the tables of episodes and turns.
_TAKEN = re.compile(
    "|".join([*METRICS, *GROUPS])
    + "|run|label|kind|max_turns|horizon|episodes|scored|planned|solved|warnings|by_kind|saturation_window"
    + "|hints_given|hints_per_episode|auv_per_hint"
    + "|task_id|task_kind|repeat|ending|success|loop_turns|error|broken_tasks"
    + "|(interventions|loop_share)_.*|.*_(low|high|worst|best|per_episode)"
    + "|(supervisor|summary|rating|reflect|retry)_(calls|.*tokens|cost_usd)"
)


def entry(name: str) -> Metric:
    """Ours, or else what all of the user's have in common: enough to write a figure."""
    pooling = MeanAmount(0, 1, bounded=False)
    return METRICS.get(name) or Metric(
        name, name, lambda _: None, pooling, None, "custom", over="all but errors", form=",.3f"
    )


class OwnNumbers(NamedTuple):
    """An episode's, under the user's names."""

    reported: dict[str, float]
    """By its steps, in total."""
    computed: Mapping[str, float | None]


def own_numbers(episode: Episode) -> OwnNumbers:
    totals: dict[str, float] = {}
    for name, value in (item for turn in episode.turns if turn.metrics for item in turn.metrics.items()):
        totals[name] = totals.get(name, 0) + value
    return OwnNumbers(totals, episode.metrics)


class CustomValues:
    """Gives a run's scores their values of the user's metrics."""

    def __init__(self, declared: Mapping[str, MetricDeclaration], roles: Sequence[str]) -> None:
        self._column = lru_cache(partial(_column, roles=roles))
        self._declared = {self._column(name): each for name, each in declared.items()}
        self._reported = dict.fromkeys(name for name, each in self._declared.items() if not each.by_function)
        self._scores: list[Score] = []
        self._too_many = False

    def add(self, numbers: OwnNumbers, score: Score) -> None:
        if score.ending == "error":
            return
        values: dict[str, float | None] = {}
        for name, value in numbers.reported.items():
            if (column := self._column(name)) in self._reported or len(self._reported) < MOST_CUSTOM_METRICS:
                self._reported[column] = None
                values[column] = (values.get(column) or 0) + value
            else:
                self._too_many = True
        values |= {name: nan for name, each in self._declared.items() if each.by_function}
        for name, computed in numbers.computed.items():
            values[self._column(name)] = computed
            self._declared.setdefault(self._column(name), MetricDeclaration(by_function=True))  # an export's
        score.values.update({name: value for name, value in values.items() if value is not None})
        self._scores.append(score)

    def metrics(self) -> dict[str, Metric]:
        """Once all are read. An episode whose steps never reported a number has 0 of it."""
        found = {}
        for name in {**self._declared, **self._reported}:
            declared = self._declared.get(name, MetricDeclaration())
            for score in () if declared.by_function else self._scores:
                score.values.setdefault(name, 0.0)
            seen = [score.counts(name, 1)[0] for score in self._scores if score.has(name)]
            found[name] = replace(entry(name), better=declared.better, pooling=_pooling(declared.range, seen))
        return found

    def warnings(self) -> Iterator[str]:
        yield from (each.failure for each in self._declared.values() if each.failure)
        if self._too_many:
            yield f"Its steps reported over {MOST_CUSTOM_METRICS} metrics. The later ones are left out."


def shared(tables: Iterable[Mapping[str, Metric]]) -> dict[str, Metric]:
    """Those of several runs, each over a range that holds all of their values."""
    merged: dict[str, Metric] = {}
    for name, metric in (item for table in tables for item in table.items()):
        before = merged.get(name, metric)
        assert isinstance(before.pooling, MeanAmount) and isinstance(metric.pooling, MeanAmount)
        pooling = before.pooling.joined(metric.pooling)
        merged[name] = replace(metric, better=metric.better or before.better, pooling=pooling)
    return merged


def _column(name: str, roles: Sequence[str]) -> str:
    """The name under which it is shown. It never takes the place of one of our figures."""
    safe = slug(name)[:80] or "unnamed"
    of_a_role = any(safe == f"{role}_{each}" for role in roles for each in Usage.__struct_fields__)
    return f"{safe}_custom" if of_a_role or safe in roles or _TAKEN.fullmatch(safe) else safe


def _pooling(declared: tuple[float, float] | None, seen: Sequence[float]) -> MeanAmount:
    if declared and all(declared[0] <= each <= declared[1] for each in seen):
        return MeanAmount(*declared, bounded=True)
    return MeanAmount(min([0, *seen]), max([0, *seen]), bounded=False)

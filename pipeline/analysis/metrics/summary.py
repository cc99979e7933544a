"""A run's figures and its success curve, from the scores of its episodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean

from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.breakdowns import loop_shares, summed_totals, total
from tidegauge.pipeline.analysis.metrics.intervals import Interval, Metrics, mean_interval, named
from tidegauge.pipeline.analysis.metrics.pooling import Total
from tidegauge.pipeline.analysis.metrics.score import Score, by_task
from tidegauge.pipeline.analysis.metrics.table import METRICS, Metric
from tidegauge.tasks.common.wording import natural


@dataclass(frozen=True)
class Curve:
    """The share solved within t turns and its interval, for t from 0 to the horizon."""

    mean: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.mean)


def summarize(
    scores: Sequence[Score],
    horizon: int,
    planned: int | None = None,
    repeats: int | None = None,
    custom: Collection[Metric] = (),
) -> Metrics:
    """Every metric of one run. `planned` episodes and `repeats` per task default to what `scores` holds."""
    # In a fixed order, the last digit of a sum does not depend on which episode ended first.
    scores = sorted(scores, key=lambda s: (s.task_id, s.repeat))
    planned = max(planned or 0, len(scores))
    metrics: Metrics = {}
    for metric in [*METRICS.values(), *custom]:
        if metric.only_with is None or any(metric.only_with in each.values for each in scores):
            metrics |= _figures(metric, scores, horizon, repeats)
    cost, solved = metrics["cost_usd"], sum(bool(each.success) for each in scores)
    return {
        **metrics,
        "cost_per_success": cost / solved if solved and cost is not None else None,
        **({} if any(each.scored for each in scores) else {"failed_cost_usd": None}),
        "episodes": len(scores),
        "scored": sum(each.scored for each in scores),
        "planned": planned,
        **_bounds(METRICS["success_rate"], scores, horizon, planned),
        **_bounds(METRICS["auv"], scores, horizon, planned),
        **summed_totals(scores),
        **loop_shares([each for each in scores if each.ending != "error"]),
    }


def by_kind(scores: Sequence[Score], horizon: int, custom: Collection[Metric] = ()) -> dict[str, Metrics]:
    """The metrics of each kind of task."""
    kinds = grouped((each for each in scores if each.task_kind is not None), lambda each: str(each.task_kind))
    return {
        kind: {"solved": sum(s.success is True for s in alike)} | summarize(alike, horizon, custom=custom)
        for kind, alike in sorted(kinds.items(), key=lambda item: natural(item[0]))
    }


def success_curve(scores: Sequence[Score], horizon: int) -> Curve:
    """The curve whose area is AUV; empty when AUV is unknown."""
    tasks = by_task(each for each in scores if each.has("auv"))
    if not (tasks and METRICS["auv"].known(scores)):
        return Curve()
    solved_at = grouped(scores, lambda each: each.solve_turn)
    solved = dict.fromkeys(tasks, 0)
    points = [Interval(0.0, 0.0, 0.0)]  # By definition, so with no doubt.
    for turn in range(1, horizon + 1):
        point = None
        if turn == 1 or turn in solved_at:
            for each in solved_at.get(turn, ()):
                solved[each.task_id] += 1
            point = mean_interval([solved[task_id] / len(repeats) for task_id, repeats in tasks.items()])
        points.append(point or points[-1])
    return Curve([p.estimate for p in points], [p.low for p in points], [p.high for p in points])


def _figures(metric: Metric, scores: Sequence[Score], horizon: int, repeats: int | None) -> Metrics:
    if isinstance(metric.pooling, Total):
        values = (each.counts(metric.name, horizon)[0] for each in scores if metric.name in each.values)
        return {metric.name: total(values)}
    if not metric.known(scores):
        return named(metric.name, None)
    return named(metric.name, metric.pooling.estimate(metric.sample(scores, horizon, repeats)))


def _bounds(metric: Metric, scores: Sequence[Score], horizon: int, planned: int) -> Metrics:
    """The metric had every unscored or missing episode failed, and had every one been solved at once."""
    unplayed, bounds = planned - len(scores), dict[str, float | None]()
    unknown = unplayed or not all(each.has(metric.name) for each in scores)
    for case, (assumed, _) in zip(("worst", "best"), metric.pooling.extremes(horizon, 1), strict=True):
        tasks = [
            [each.counts(metric.name, horizon)[0] if each.has(metric.name) else assumed for each in task]
            for task in by_task(scores).values()
        ]
        # A plan gives each task the same repeats, so with episodes missing their mean is that over tasks.
        values = [*chain(*tasks), *[assumed] * unplayed] if unplayed else [*map(fmean, tasks)]
        bounds[f"{metric.name}_{case}"] = fmean(values) if unknown and metric.known(scores) else None
    return bounds

"""How far a model's labels agree with the user's, and the shares that follow from both."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import hypot, sqrt
from statistics import covariance, fmean, variance
from typing import NamedTuple

from tidegauge.pipeline.analysis.grouping import grouped
from tidegauge.pipeline.analysis.metrics.intervals import Interval, difference_interval, mean_interval


class Rated(NamedTuple):
    """An episode that the judge was asked about. None is no label."""

    task_id: str
    model: str | None
    user: str | None = None


class Agreement(NamedTuple):
    episodes: int
    share: Interval
    kappa: float | None
    """None where both only ever give one label."""
    commonest: str
    commonest_share: float
    """The agreement of a judge that always gave the user's commonest label."""


def agreement(rated: Sequence[Rated]) -> Agreement | None:
    both = [each for each in rated if each.model and each.user]
    tasks = _by_task(both, lambda each: each.model == each.user)
    if not (share := mean_interval([*map(fmean, tasks)], [*map(len, tasks)])):
        return None
    model, user = Counter(each.model for each in both), Counter(each.user or "" for each in both)
    chance = sum(model[choice] * count for choice, count in user.items()) / len(both) ** 2
    kappa = (share.estimate - chance) / (1 - chance) if chance < 1 else None
    [(commonest, count)] = user.most_common(1)
    return Agreement(len(both), share, kappa, commonest, count / len(both))


def model_share(rated: Sequence[Rated], choice: str) -> Interval | None:
    answered = [each for each in rated if each.model]
    return mean_interval(_means(answered, lambda each: each.model == choice))


def corrected_share(rated: Sequence[Rated], choice: str) -> Interval | None:
    """The share that the user would find in all, if the episodes that they labelled are a random sample.

    It is prediction-powered: the user's share among the n checked tasks, moved by as much as the model's
    share there differs from its share among all N. The move is weighted by how well the model predicts the
    user, so a useless judge leaves the user's share as it is. The variance is that of two-phase sampling,
    var(user) / N + var(residual) * (1/n - 1/N), and each term takes its padded interval.
    """
    checked = [each for each in rated if each.user]
    user = _means(checked, lambda each: each.user == choice)
    model = _means(checked, lambda each: each.model == choice)
    everywhere = _means(rated, lambda each: each.model == choice)
    weight = _clipped(covariance(user, model) / variance(model)) if len(set(model)) > 1 else 0.0
    residuals = [theirs - weight * ours for theirs, ours in zip(user, model, strict=True)]
    alone, errors = mean_interval(user), difference_interval(residuals)
    if not (alone and errors and weight):
        return alone
    estimate, part = errors.estimate + weight * fmean(everywhere), len(user) / len(everywhere)

    def reach(of_user: float, of_errors: float) -> float:
        return hypot(sqrt(part) * (of_user - alone.estimate), sqrt(1 - part) * (of_errors - errors.estimate))

    ends = estimate - reach(alone.low, errors.low), estimate + reach(alone.high, errors.high)
    return Interval(*map(_clipped, (estimate, *ends)))


def _by_task(rated: Iterable[Rated], marked: Callable[[Rated], bool]) -> list[list[bool]]:
    return [[*map(marked, task)] for task in grouped(rated, lambda each: each.task_id).values()]


def _means(rated: Iterable[Rated], marked: Callable[[Rated], bool]) -> list[float]:
    return [*map(fmean, _by_task(rated, marked))]


def _clipped(share: float) -> float:
    return min(max(share, 0.0), 1.0)

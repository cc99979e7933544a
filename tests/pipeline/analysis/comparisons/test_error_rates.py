"""Seeded simulations of the verdicts. `pytest -s` prints the figures that the guide to comparing gives."""

from random import Random

import pytest

from tests.pipeline.analysis.metrics.episodes import played
from tidegauge.pipeline.analysis.comparisons.contrast import MARGIN_Z, look_bound
from tidegauge.pipeline.analysis.comparisons.sample_size import from_rates
from tidegauge.pipeline.analysis.metrics.differences import difference
from tidegauge.pipeline.analysis.metrics.intervals import difference_interval
from tidegauge.pipeline.analysis.metrics.table import METRICS

TRIALS = 2000


def changes(chance, tasks, gained, lost):
    """For each task, success in B less success in A."""
    return chance.choices([1, -1, 0], [gained, lost, 1 - gained - lost], k=tasks)


def differs(sample, z):
    _, low, high = difference_interval(sample, z)
    return low > 0 or high < 0


def test_the_simulated_interval_is_the_one_that_verdicts_use():
    sample = changes(Random(0), 50, 0.3, 0.1)
    pairs = [
        tuple(played(n, 1, "failed" if by == lost else "solved") for lost in (1, -1))
        for n, by in enumerate(sample)
    ]
    assert difference(METRICS["success_rate"], pairs, 10, 2.5).interval == difference_interval(sample, 2.5)


@pytest.mark.parametrize(("tasks", "flips"), [(40, 0.25), (100, 0.25), (400, 0.25), (400, 0.05)])
def test_equal_agents_are_seldom_told_apart_in_four_planned_looks(tasks, flips):
    chance, planned, unplanned = Random(0), 0, 0
    for _ in range(TRIALS):
        sample = changes(chance, tasks, flips, flips)
        looks = [(sample[: tasks * look // 4], look_bound(look, 4)) for look in range(1, 5)]
        planned += any(differs(*look) for look in looks)
        unplanned += any(differs(seen, 1.96) for seen, _ in looks)
    print(
        f"{tasks} tasks, {flips}: {planned / TRIALS:.1%} with planned looks, {unplanned / TRIALS:.1%} without"
    )
    assert planned / TRIALS <= 0.06 < unplanned / TRIALS


@pytest.mark.parametrize("tasks", [30, 100, 300])
@pytest.mark.parametrize("margin", [0.05, 0.1, 0.2])
@pytest.mark.parametrize("gained", [0, 0.02, 0.2])
def test_an_agent_that_is_worse_by_the_margin_seldom_passes(tasks, margin, gained):
    chance = Random(0)
    samples = (changes(chance, tasks, gained, gained + margin) for _ in range(TRIALS))
    passed = sum(difference_interval(sample, MARGIN_Z).low > -margin for sample in samples) / TRIALS
    print(f"{tasks} tasks, margin {margin}, {gained} gained: passed in {passed:.1%}")
    assert passed <= 0.06


@pytest.mark.parametrize(
    ("a", "b", "disagreement", "margin"),
    [
        (0.5, 0.7, None, None),
        (0.6, 0.7, None, None),
        (0.6, 0.7, 0.2, None),
        (0.6, 0.7, 0.1, None),
        (0.9, 0.97, None, None),
        (0.1, 0.6, None, None),
        (0.7, 0.7, 0.1, 0.05),
        (0.7, 0.7, None, 0.1),
        (0.95, 0.95, 0.02, 0.05),
    ],
)
def test_the_planned_size_has_the_power_that_was_asked_for(a, b, disagreement, margin):
    chance, spread = Random(0), from_rates(a, b, disagreement)
    tasks, flips = spread.tasks_needed(b - a, margin), spread.variance + (b - a) ** 2
    samples = (changes(chance, tasks, (flips + b - a) / 2, max(0, flips - b + a) / 2) for _ in range(1000))
    shown = sum(
        difference_interval(each, MARGIN_Z if margin else 1.96).low > -(margin or 0) for each in samples
    )
    print(
        f"{a} and {b}, disagreement {disagreement}, margin {margin}: {tasks} tasks, power {shown / 1000:.1%}"
    )
    assert 750 <= shown <= 900

"""How often the 95% intervals hold the truth. With `-s -m slow` it prints the figures in the docs."""

from itertools import product

import numpy as np
import pytest

from tidegauge.pipeline.analysis.metrics.intervals import difference_interval, mean_interval, ratio_interval

HORIZON = 30
POPULATION = 50_000
QUICK = [*product((0.02, 0.1, 0.5, 0.98), (10, 30, 100)), (0.02, 500), (0.98, 500)], 1000
FULL = list(product((0.02, 0.05, 0.1, 0.3, 0.5, 0.9, 0.98), (10, 20, 50, 100, 500))), 4000


def success(rng, rate):
    return (rng.random(POPULATION) < rate).astype(float)


def auv(rng, rate, slowest=HORIZON):
    return success(rng, rate) * (HORIZON - rng.integers(1, slowest + 1, POPULATION) + 0.5) / HORIZON


def quick_auv(rng, rate):
    return auv(rng, rate, slowest=5)


def unrelated_arms(rng, rate):
    return quick_auv(rng, rate) - quick_auv(rng, 0.5)


def one_sided_gain(rng, rate):
    return quick_auv(rng, rate)


def mixed(rng, rate, stuck_loops):
    """Short clean episodes, and at `rate` one that lasts to the horizon."""
    stuck = success(rng, rate).astype(bool)
    return np.stack([stuck * stuck_loops, np.where(stuck, HORIZON, rng.integers(2, 7, POPULATION))], axis=1)


def rare_long_loops(rng, rate):
    return mixed(rng, rate, HORIZON - rng.integers(1, 4, POPULATION))


def partial_loops(rng, rate):
    return mixed(rng, rate, rng.integers(0, HORIZON, POPULATION))


def scattered_loops(rng, rate):
    turns = rng.integers(2, HORIZON + 1, POPULATION)
    return np.stack([rng.binomial(turns - 1, rate), turns], axis=1)


def short_loops_among_long_clean_episodes(rng, rate):
    turns = mixed(rng, rate, 0)[:, 1]
    return np.stack([np.where(turns == HORIZON, 0, turns - 1), turns], axis=1)


def loop_interval(counts):
    return ratio_interval(counts, HORIZON)


@pytest.mark.parametrize(
    ("cells", "trials"), [QUICK, pytest.param(*FULL, marks=pytest.mark.slow)], ids=["quick", "full"]
)
@pytest.mark.parametrize(
    ("world", "method"),
    [
        (success, mean_interval),
        (auv, mean_interval),
        (quick_auv, mean_interval),
        (unrelated_arms, difference_interval),
        (one_sided_gain, difference_interval),
        (rare_long_loops, loop_interval),
        (partial_loops, loop_interval),
        (scattered_loops, loop_interval),
        (short_loops_among_long_clean_episodes, loop_interval),
    ],
)
def test_intervals_hold_the_truth_at_least_92_times_in_100(world, method, cells, trials):
    rng = np.random.default_rng(0)
    coverage = {}
    for rate, tasks in cells:
        population = world(rng, rate)
        truth = population.mean() if population.ndim == 1 else np.divide(*population.sum(axis=0))
        intervals = [method(sample.tolist()) for sample in rng.choice(population, (trials, tasks))]
        coverage[rate, tasks] = np.mean([low <= truth <= high for _, low, high in intervals])
    worst = min(coverage, key=coverage.get)
    mean = np.mean([*coverage.values()])
    print(f"\n{world.__name__}: worst {coverage[worst]:.1%} at {worst}, mean {mean:.1%}")
    assert coverage[worst] >= 0.92, worst

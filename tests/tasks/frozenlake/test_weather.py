from collections import Counter
from statistics import fmean

import pytest
from gymnasium.envs.toy_text import frozen_lake as gym
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tasks.frozenlake.test_frozenlake import CODES, MAPS, lake
from tidegauge.tasks.frozenlake.task_set import FrozenLake

OPEN = ["FFFF", "FSFF", "FFFF", "FFFG"]
CROWDED = ["SFHHHH", "HFHHHH", "HFFFHH", "HHHFHH", "FFHFFG"]


@pytest.mark.parametrize("move", CODES)
def test_slips_have_gymnasiums_odds_except_that_holes_stop_them(move):
    rows = ["FSH", "FFG"]
    env, _ = lake(*rows, slippery=True)
    expected, seen = Counter(), Counter()
    for chance, cell, *_ in gym.FrozenLakeEnv(desc=rows).P[1][CODES[move]]:
        expected[divmod(1 if cell == 2 else cell, 3)] += chance
    for seed in range(600):
        env.reset(seed)
        assert env.step(move).valid
        seen[env.position] += 1 / 600
    assert dict(seen) == pytest.approx(dict(expected), abs=0.06)


def test_arms_meet_the_same_luck_whatever_they_play():
    (one, _), (other, _) = lake(*OPEN, slippery=True), lake(*OPEN, slippery=True)
    other.step("dance")
    slipped = [
        ["slipped" in env.step(m).feedback for _ in range(30)] for env, m in ((one, "up"), (other, "left"))
    ]
    assert slipped[0] == slipped[1]
    assert 0 < sum(slipped[0]) < 30


def test_the_oracle_takes_the_fewest_moves_on_slippery_ice():
    env, _ = lake("SFG", slippery=True)
    lengths = []
    for seed in range(400):
        env.reset(seed)
        lengths.append(next(n for n in range(1, 200) if env.step(env.expert_action()).solved))
    assert fmean(lengths) == pytest.approx(6, abs=0.5)  # Only `right` never slips back, and takes 3 a cell.
    assert "on average" in env.expert_caveat


def test_fog_hides_far_cells_and_the_goal():
    env, first = lake("SFHF", "HFFF", "FFGF", fog=1)
    assert first.observation.splitlines()[1:] == [
        " 0  P  .  ?  ?",
        " 1  H  .  ?  ?",
        " 2  ?  ?  ?  ?",
        "You are at row 0, column 0.",
        "The goal is out of sight.",
    ]
    env.step("right")
    assert env.step("down").observation.endswith("The goal is at row 2, column 2.")


def test_fog_hides_the_goals_direction_in_words():
    env, first = lake("SFG", fog=1, observation="words")
    assert first.observation == "Safe moves: right. The goal is out of sight."
    assert env.step("right").observation == "Safe moves: left, right. The goal is right."


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([*MAPS, CROWDED]),
    st.lists(st.sampled_from([*CODES, "dance"]), min_size=4, max_size=12),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from(["grid", "words"]),
)
def test_holes_move_on_time_repeatably_and_leave_a_route(rows, actions, every, slippery, style):
    env, first = lake(*rows, holes_move_every=every, slippery=slippery, observation=style)
    steps, goal = [first], env.lake.goal
    for turn, action in enumerate(actions, start=1):
        before = [row.replace("S", "F") for row in env.lake.rows]
        steps.append(step := env.step(action))
        after = [row.replace("S", "F") for row in env.lake.rows]
        assert step.shifted == (before != after) == (step.state.split()[1] != steps[-2].state.split()[1])
        assert not (step.shifted and turn % every)
        assert ("".join(after).count("H"), env.lake.goal) == ("".join(rows).count("H"), goal)
        assert env.position in env.lake.distances
        assert step.observation == env.observe()
    assert [env.reset(0), *map(env.step, actions)] == steps


def test_invalid_actions_count_towards_a_change_even_on_a_crowded_lake():
    env, _ = lake(*CROWDED, holes_move_every=2)
    assert [env.step(action).shifted for action in ("up", "dance", "up", "up")] == [False, True, False, True]


def test_fog_and_words_are_partly_observable():
    sets = [FrozenLake(), FrozenLake(slippery=True), FrozenLake(fog=2), FrozenLake(observation="words")]
    assert [each.observability for each in sets] == ["full", "full", "partial", "partial"]

"""What FrozenLake, BlocksWorld and Sudoku all promise, checked on their shipped settings."""

from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from random import Random

import msgspec
import pytest
from hydra.utils import instantiate
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from tidegauge.tasks.blocksworld.task_set import BlocksWorld
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.frozenlake.task_set import FrozenLake
from tidegauge.tasks.sudoku.task_set import Sudoku

each_set = pytest.mark.parametrize("name", ["frozenlake_small", "frozenlake", "blocksworld", "sudoku"])


@cache
def load(name):
    config = OmegaConf.load(Path(__file__).parents[2] / "conf" / "task" / f"{name}.yaml")
    horizon = config.pop("horizon")
    task_set = instantiate(config)
    assert set(config) == {"_target_", *(field.name for field in fields(task_set))}
    return task_set, task_set.tasks(), horizon


@each_set
def test_tasks_are_distinct_plain_and_depend_on_the_seed_but_not_the_count(name):
    task_set, tasks, _ = load(name)
    assert len({task.id for task in tasks}) == len({task.hash for task in tasks}) == task_set.count
    assert all(msgspec.json.decode(msgspec.json.encode(task.data)) == task.data for task in tasks)
    assert replace(task_set, count=7).tasks() == tasks[:7]
    assert replace(task_set, count=7, seed=task_set.seed + 1).tasks() != tasks[:7]


@each_set
def test_the_expert_solves_every_task_with_a_turn_to_spare(name):
    task_set, tasks, horizon = load(name)
    for task in tasks:
        env = task_set.environment(task)
        steps = [env.reset(0)]
        assert (steps[0].solved, steps[0].progress) == (False, 0)
        while (action := env.expert_action()) != "finish":
            steps.append(env.step(action))
            assert (steps[-1].valid, steps[-1].action) == (True, action)
            assert len(steps) <= horizon
        assert (steps[-1].solved, steps[-1].progress) == (True, 1)


@each_set
@settings(derandomize=True, max_examples=30, deadline=None)
@given(seed=st.integers(), noise=st.text())
def test_any_play_keeps_the_contract_and_the_expert_recovers(name, seed, noise):
    task_set, tasks, _ = load(name)
    rng = Random(seed)
    env = task_set.environment(rng.choice(tasks))
    first = last = env.reset(0)
    views = {}
    for _ in range(25):
        safe = env.safe_actions()
        assert set(safe) <= set(env.legal_actions())
        action = rng.choice([noise, rng.choice(safe), rng.choice(env.legal_actions())])
        step = env.step(action)
        assert action == noise or step.valid == (action in safe)
        assert step.valid == (step.state != last.state)
        assert step.feedback and not step.lost
        assert 0 <= step.progress <= 1 and step.solved == (step.progress == 1)
        assert views.setdefault(step.state, step.observation) == step.observation
        last = step
    assert last.solved or any(env.step(env.expert_action()).solved for _ in range(60))
    assert env.reset(0) == first


@pytest.mark.parametrize(
    ("task_set", "options", "key"),
    [
        (FrozenLake, {"max_size": 4}, "task.min_size"),
        (BlocksWorld, {"min_blocks": 9}, "task.max_blocks"),
        (BlocksWorld, {"min_level": 11}, "task.max_level"),
        (BlocksWorld, {"max_blocks": 3}, "Levels stop at 8"),
        (Sudoku, {"size": 4, "max_blanks": 15}, "task.max_blanks"),
        (Sudoku, {"min_blanks": 16}, "task.min_blanks"),
    ],
)
def test_settings_that_clash_are_named(task_set, options, key):
    with pytest.raises(UserError, match=key):
        task_set(**options)

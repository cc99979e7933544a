from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.tasks.blocksworld.environment import BlocksEnvironment
from tidegauge.tasks.blocksworld.planner import Goal, plan
from tidegauge.tasks.blocksworld.rules import TABLE, applicable, apply, facts, placements, refusal
from tidegauge.tasks.blocksworld.task_set import BlocksWorld

SUSSMAN = {"a": TABLE, "b": TABLE, "c": "a"}


def breadth_first(start):
    """Every reachable world with its distance, nearest first."""
    queue, seen = [(start, 0)], {tuple(start.values())}
    for world, distance in queue:
        yield world, distance
        for action in applicable(world):
            after = apply(world, action)
            if tuple(after.values()) not in seen:
                seen.add(tuple(after.values()))
                queue.append((after, distance + 1))


WORLDS = {n: [world for world, _ in breadth_first(dict.fromkeys("abcde"[:n], TABLE))] for n in (3, 4, 5)}


def sussman():
    return BlocksEnvironment(SUSSMAN, Goal([("on", "a", "b"), ("on", "b", "c")]))


def test_the_domain_has_the_known_numbers_of_states():
    assert [len(worlds) for worlds in WORLDS.values()] == [22, 125, 866]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from([3, 4, 5]), st.integers(), st.sampled_from([0.3, 0.6, 1]))
def test_plans_for_whole_and_partial_goals_are_as_short_as_breadth_first_search(size, seed, share):
    rng = Random(seed)
    world, end = rng.choices(WORLDS[size], k=2)
    goal = Goal(fact for fact in sorted(facts(end)) if rng.random() < share)
    shortest = next(distance for other, distance in breadth_first(world) if goal.met(other))
    route = plan(world, goal)
    assert len(route) == shortest
    for done, action in enumerate(route):
        assert 0 < goal.estimate(world) <= shortest - done
        assert refusal(world, action) is None
        world = apply(world, action)
    assert goal.met(world)


def test_an_impossible_goal_has_no_plan():
    assert BlocksEnvironment(SUSSMAN, Goal([("on", "a", "b"), ("on", "b", "a")])).expert_action() == "give_up"


def test_exactly_the_inapplicable_actions_are_refused():
    actions = [*product(["pickup", "putdown"], "abc"), *product(["stack", "unstack"], "abc", "abc")]
    for world in WORLDS[3]:
        assert {action for action in actions if not refusal(world, action)} == set(applicable(world))


def test_a_level_is_the_shortest_plan():
    for task in BlocksWorld(count=40, max_blocks=5).tasks():
        end = placements(task.data["goal"])
        shortest = next(n for world, n in breadth_first(placements(task.data["start"])) if world == end)
        assert task.kind == f"level {shortest}"


def test_default_problems_span_the_levels_and_sizes():
    tasks = BlocksWorld().tasks()
    assert {task.kind for task in tasks[:10]} == {f"level {n}" for n in range(1, 11)}
    assert {len(task.data["start"]) for task in tasks} == set(range(3, 9))


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        *[(text, "pickup b") for text in ("(pick-up b)", "Pick up block B.", "pick_up(b)", "PICKUP  b")],
        *[(text, "unstack c a") for text in ("unstack(c, a)", "unstack c from a", "[Unstack C,A]")],
    ],
)
def test_an_action_may_be_spelled_loosely(text, canonical):
    step = sussman().step(text)
    assert (step.valid, step.action, step.kind) == (True, canonical, canonical.split()[0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("pickup a", "c is on top of a"),
        ("pickup c", "c is on a, not on the table"),
        ("stack b c", "not holding b"),
        ("pickup z", "The blocks are a, b, c"),
        ("unstack c", "unstack X Y"),
    ],
)
def test_refusals_say_why(text, reason):
    step = sussman().step(text)
    assert not step.valid
    assert reason in step.feedback

import json
import sys
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sweeps import SHARED
from tests.tasks.blocksworld.test_blocksworld import WORLDS
from tidegauge.tasks.blocksworld import environment as blocksworld_environment
from tidegauge.tasks.blocksworld.planner import Goal, good_plan
from tidegauge.tasks.blocksworld.rules import apply, facts, refusal
from tidegauge.tasks.blocksworld.task_set import BlocksWorld
from tidegauge.tasks.common.errors import UserError

PLANBENCH = SHARED / "benchmarks" / "blocksworld"
INIT = "(handempty) (ontable a) (ontable b) (on c a) (clear b) (clear c)"


def pddl(init=INIT, goal="(and (on a b) (on b c))", objects="a b c"):
    return f"(define (problem p) (:domain blocks)\n(:objects {objects})\n(:init {init})\n(:goal {goal}))\n"


def read(folder, text):
    (folder / "p.pddl").write_bytes(text.encode())
    [task] = BlocksWorld(path=str(folder / "p.pddl")).tasks()
    return task


def oracle(task):
    env = BlocksWorld().environment(task)
    steps = [env.reset(0)]
    while not steps[-1].solved:
        steps.append(env.step(env.expert_action()))
        assert steps[-1].valid
    return len(steps) - 1, env.expert_caveat


@pytest.mark.skipif(not PLANBENCH.exists(), reason="PlanBench's problems are not here")
def test_the_oracle_has_the_published_lengths_or_says_that_it_may_not():
    expected = json.loads((PLANBENCH / "expected.json").read_text())
    tasks = BlocksWorld(path=str(PLANBENCH)).tasks()
    assert {f"{task.id}.pddl" for task in tasks} == expected.keys()
    for task in tasks:
        length, caveat = oracle(task)
        assert length == expected[f"{task.id}.pddl"]["optimal_length"] or (caveat and "hard" in task.id)
    advice = BlocksWorld(path=str(PLANBENCH)).advice
    assert ("max_turns=41" in advice(tasks, 20), advice(tasks, 41)) == (True, None)


def test_a_folder_is_read_in_natural_order_without_its_domain(tmp_path):
    for name in ("p-10.pddl", "P-2.PDDL", "p-1.pddl", "._p-1.pddl", "notes.txt"):
        (tmp_path / name).write_text(pddl())
    (tmp_path / "four-ops.pddl").write_text("; the actions\n(DEFINE (DOMAIN blocks))")
    assert [task.id for task in BlocksWorld(path=str(tmp_path)).tasks()] == ["p-1", "P-2", "p-10"]


@pytest.mark.parametrize(
    "text",
    [
        pddl().upper(),
        "\ufeff; (define (domain x)\r\n" + pddl().replace("\n", " ; :)\r\n"),
        pddl().replace("ontable", "on-table").replace("handempty", "arm-empty"),
        pddl(objects="c b a - block"),
        pddl(init="(ontable a) (ontable b) (on c a)"),
    ],
)
def test_other_spellings_give_the_same_task(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, pddl())


def test_a_block_may_start_or_end_in_the_hand(tmp_path):
    text = pddl("(holding b-1) (ontable b_2) (clear b_2)", "(holding b_2)", "b-1 b_2")
    assert oracle(read(tmp_path, text)) == (2, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        (pddl()[:-2], "closing brackets"),
        (pddl().replace(":init", ":start"), "line 3"),
        (pddl(objects="a b c d"), "where d is"),
        (pddl(objects="a b c table"), "called 'table'"),
        (pddl(goal="(on a z)"), "does not list z"),
        (pddl(goal="(above a b)"), "Use only"),
        (pddl(goal="(not (on c a))"), "Use only"),
        (pddl(goal="(on c a)"), "holds at the start"),
        (pddl(goal="(and (on a b) (on b a))"), "does not stand on the table"),
        (pddl(goal="(and (on a b) (on c b))"), "two blocks are on b"),
        (pddl(goal="(and (holding a) (handempty))"), "contradicts"),
        (pddl(init=f"{INIT} (clear a)"), r":init is impossible: \(clear a\)"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=rf"p\.pddl: .*{cause}"):
        read(tmp_path, text)
    assert getattr(sys, "tracebacklimit", None) is None


def test_a_path_without_problems_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no PDDL problem"):
        BlocksWorld(path=str(tmp_path)).tasks()
    with pytest.raises(UserError, match=r"Cannot read .*gone"):
        BlocksWorld(path=str(tmp_path / "gone")).tasks()


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.integers(), st.sampled_from([0.3, 0.6, 1]))
def test_a_good_plan_reaches_any_possible_goal(seed, share):
    rng = Random(seed)
    world, end = rng.choices(WORLDS[5], k=2)
    goal = Goal(fact for fact in sorted(facts(end)) if rng.random() < share)
    for action in good_plan(world, goal):
        assert refusal(world, action) is None
        world = apply(world, action)
    assert goal.met(world)


def test_the_oracle_owns_up_when_its_search_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(blocksworld_environment, "SEARCH_SIZE", 0)
    deadlock = pddl("(on a c) (on b d) (ontable c) (ontable d)", "(and (on a d) (on b c))", "a b c d")
    length, caveat = oracle(read(tmp_path, deadlock))
    assert length == 6
    assert "may be longer" in caveat

import json

import pytest
from gymnasium.envs.toy_text import frozen_lake as gym
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Task
from tidegauge.tasks.custom.tables import jsonl
from tidegauge.tasks.frozenlake.task_set import FrozenLake

CODES = {"left": gym.LEFT, "right": gym.RIGHT, "up": gym.UP, "down": gym.DOWN}
MAPS = [task.data["map"] for task in FrozenLake(count=10, min_size=2, max_size=6).tasks()]
LINE = '{"id": "m1", "map": ["SFF", "FHF", "FFG"]}'


def lake(*rows, **options):
    env = FrozenLake(**options).environment(Task("t", {"map": list(rows)}))
    return env, env.reset(0)


def read(tmp_path, content):
    path = tmp_path / "maps.jsonl"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return FrozenLake(path=str(path)).tasks()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from([*MAPS, ["FSFHF", "HFFFG"], ["S", "F", "G"]]), st.lists(st.sampled_from(list(CODES))))
def test_moves_agree_with_gymnasium_except_that_holes_and_edges_refuse(rows, moves):
    env, _ = lake(*rows)
    real = gym.FrozenLakeEnv(desc=[list(row) for row in rows], is_slippery=False)
    cell, _ = real.reset(seed=0)
    for move in moves:
        after, reward, ended, _, _ = real.step(CODES[move])
        refused = after == cell or (ended and not reward)
        cell = real.s = cell if refused else after
        step = env.step(move)
        assert (env.position, step.valid, step.solved) == (divmod(cell, real.ncol), not refused, reward == 1)
        if step.solved:
            break


def test_the_grid_has_coordinates_and_forgets_the_start():
    env, _ = lake("SFF", "FHG")
    assert env.step("right").observation.splitlines() == [
        "    0  1  2",
        " 0  .  P  .",
        " 1  .  H  G",
        "You are at row 0, column 1.",
        "The goal is at row 1, column 2.",
    ]


def test_refusals_say_why():
    env, _ = lake("SH", "FG")
    assert "hole" in env.step("right").feedback
    assert "edge" in env.step("up").feedback
    assert not env.step("down right").valid
    assert (len(env.legal_actions()), env.safe_actions()) == (4, ["down"])


@pytest.mark.parametrize("text", ["DOWN", " down.\n", "[Down]", "move down", "go(down)"])
def test_a_move_may_be_spelled_loosely(text):
    step = lake("SH", "FG")[0].step(text)
    assert (step.valid, step.action, step.kind, step.progress) == (True, "down", "move", 0.5)


def test_leaving_the_goal_unsolves_the_lake():
    env, _ = lake("SG")
    assert [env.step(move).solved for move in ("right", "left")] == [True, False]


def test_words_change_the_view_and_not_the_play():
    (grid, _), (words, _) = lake("SH", "FG"), lake("SH", "FG", observation="words")
    for move in ("right", "down", "right"):
        seen, told = grid.step(move), words.step(move)
        assert (seen.state, seen.valid, seen.solved) == (told.state, told.valid, told.solved)
        assert seen.observation != told.observation


def test_default_lakes_follow_the_protocol():
    tasks = FrozenLake().tasks()
    assert {task.kind for task in tasks[:10]} == {f"{n}x{n}" for n in range(6, 16)}
    cells = "".join("".join(task.data["map"]) for task in tasks)
    assert cells.count("H") / len(cells) == pytest.approx(0.2, abs=0.02)


def test_a_small_space_repeats_lakes_only_once_it_is_spent():
    tasks = FrozenLake(count=13, min_size=2, max_size=2, holes=0.0).tasks()
    assert len({task.hash for task in tasks[:12]}) == 12
    assert len(tasks) == 13


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    messy = '\ufeff\r\n{"id": 7, "note": "a\u2028b", "map": ["s f f", "fhg"]}\r\n  \r\n'
    assert read(tmp_path, messy) == [Task("7", {"map": ["SFF", "FHG"]}, "2x3")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE, "already taken"),
        ('{"id": "m2", "map": ["SG"]', "must look like"),
        ('{"id": "m2"}', "`map`"),
        ('{"id": " ", "map": ["SG"]}', "id is empty"),
        *[
            (json.dumps({"id": "m2", "map": rows}), cause)
            for rows, cause in [
                (["SF", "G"], "equally long"),
                ([], "exactly one S"),
                (["SSG"], "exactly one S"),
                (["SF"], "exactly one G"),
                (["SGG"], "exactly one G"),
                (["SXG"], "unknown letter 'X'"),
                (["SHG"], "no route"),
                (["S" + "F" * 63 + "G"], "limit is 64"),
            ]
        ],
    ],
)
def test_a_bad_map_is_named_by_file_and_line(tmp_path, line, cause):
    with pytest.raises(UserError, match=rf"maps\.jsonl, line 3: .*{cause}"):
        read(tmp_path, f"{LINE}\n\n{line}\n")


def test_an_unusable_file_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"Cannot read .*maps\.jsonl"):
        FrozenLake(path=str(tmp_path / "maps.jsonl")).tasks()
    with pytest.raises(UserError, match=r"maps\.jsonl is empty"):
        read(tmp_path, "\n")
    with pytest.raises(UserError, match=r"maps\.jsonl is not UTF-8"):
        read(tmp_path, LINE.encode("utf-16"))
    monkeypatch.setattr(jsonl, "MAX_MEGABYTES", 1)
    with pytest.raises(UserError, match=r"maps\.jsonl is over 1 MB"):
        read(tmp_path, "\n" * 1_000_001)

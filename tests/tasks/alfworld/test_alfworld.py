import asyncio
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from random import Random

import psutil
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.sweeps import SHARED, finish, start
from tidegauge.pipeline.cli import main
from tidegauge.tasks.alfworld.data import find_split, list_games
from tidegauge.tasks.alfworld.task_set import AlfWorld
from tidegauge.tasks.common.errors import UserError

OFFICIAL = SHARED / "benchmarks"
needs_engine = pytest.mark.skipif(not find_spec("alfworld"), reason="needs the alfworld extra")
needs_data = pytest.mark.skipif(not (OFFICIAL / "alfworld").is_dir(), reason="needs the official games")

PLACES = ["Desk", "Safe", "Fridge", "Microwave", "Sink"]
THINGS = {"Mug_bar_a": "Desk", "Mug_bar_b": "Fridge", "Pen_bar_a": "Desk", "DeskLamp_bar_a": "Desk"}
IN_SAFE = "(objectType ?o MugType) (receptacleType ?r SafeType) (inReceptacle ?o ?r)"
GOALS = {
    "pick_and_place_simple": IN_SAFE,
    "pick_clean_then_place_in_recep": f"{IN_SAFE} (isClean ?o)",
    "pick_heat_then_place_in_recep": f"{IN_SAFE} (isHot ?o)",
    "pick_cool_then_place_in_recep": f"{IN_SAFE} (isCool ?o)",
    "pick_two_obj_and_place": f"{IN_SAFE} (exists (?p - object) "
    "(and (not (= ?o ?p)) (objectType ?p MugType) (inReceptacle ?p ?r)))",
    "look_at_obj_in_light": "(objectType ?o DeskLampType) (isToggled ?o) (inReceptacle ?o ?r) "
    "(exists (?l - location) (and (receptacleAtLocation ?r ?l) (atLocation agent1 ?l))) "
    "(exists (?p - object) (and (objectType ?p MugType) (holds agent1 ?p)))",
}


def tiny_game(kind="pick_and_place_simple"):
    """A small model-written room, under the domain and grammar that come with the extra."""
    facts = ["(atLocation agent1 middle) (toggleable DeskLamp_bar_a) (pickupable Pen_bar_a)"]
    facts += [f"(openable {place}_bar_a)" for place in ("Safe", "Fridge")]
    facts += ["(canContain DeskType PenType) (receptacleType Sink_bar_a SinkBasinType)"]
    for p in PLACES:
        facts += [f"(receptacleType {p}_bar_a {p}Type) (receptacleAtLocation {p}_bar_a at{p})"]
        facts += [f"(canContain {p}Type MugType)"]
    for thing, p in THINGS.items():
        facts += [f"(objectType {thing} {thing.split('_')[0]}Type) (inReceptacle {thing} {p}_bar_a)"]
        facts += [f"(objectAtLocation {thing} at{p})"]
        facts += [f"({can}able {thing})" for can in ("pickup", "clean", "heat", "cool") if "Mug" in thing]
    problem = f"""(define (problem tiny) (:domain alfred)
        (:objects agent1 - agent {" ".join(THINGS)} - object MugType PenType DeskLampType - otype
            KnifeType ButterKnifeType - otype SinkBasinType - rtype middle - location
            {" ".join(f"{p}_bar_a - receptacle {p}Type - rtype at{p} - location" for p in PLACES)})
        (:init {" ".join(facts)})
        (:goal (exists (?o - object ?r - receptacle) (and {GOALS[kind]}))))"""
    domain, grammar = "(define)", "Your task is to: UNKNOWN GOAL."
    if spec := find_spec("alfworld"):
        data = Path(spec.origin).parent / "data"
        domain, grammar = (data / "alfred.pddl").read_text(), (data / "alfred.twl2").read_text()
    grammar = grammar.replace("UNKNOWN GOAL", "see to the mug")
    return {"pddl_domain": domain, "grammar": grammar, "pddl_problem": problem, "solvable": True}


def save(root, name="pick_and_place_simple-Mug", **changes):
    file = root / "json_2.1.1" / "valid_seen" / name / "trial" / "game.tw-pddl"
    file.parent.mkdir(parents=True, exist_ok=True)
    kind = name.partition("-")[0]
    file.write_text(json.dumps((tiny_game(kind) if kind in GOALS else tiny_game()) | changes, indent=1))
    return file


def listed(path, split="seen"):
    return list_games(find_split(path and str(path), split))


def house(root):
    games = AlfWorld(path=str(root))
    return games.environment(games.tasks()[0])


async def play(environment, *actions):
    try:
        return [await environment.reset(0)] + [await environment.step(action) for action in actions]
    finally:
        await environment.close()


async def win_after(environment, rng, detours):
    """Wander, then follow the expert, who must need no more turns than it first planned."""
    try:
        step = await environment.reset(0)
        for _ in range(detours):
            legal = environment.legal_actions()
            handling = [
                each for each in legal if not each.startswith(("go", "examine", "look", "inv", "help"))
            ]
            step = await environment.step(rng.choice(handling if handling and rng.random() < 0.6 else legal))
            assert step.valid
        for _ in range(14):
            if step.solved:
                break
            before, step = step, await environment.step(environment.expert_action())
            assert step.valid and (step.progress > before.progress or step.progress == 0)
        assert (step.solved, step.progress, environment.expert_action()) == (True, 1, "finish")
    finally:
        await environment.close()


def libraries():
    return sum("libdownward" in each.path for each in psutil.Process().memory_maps())


def test_every_way_to_name_the_data_gives_the_same_tasks(tmp_path, monkeypatch):
    file = save(tmp_path)
    [task] = listed(tmp_path)
    assert (task.id, task.kind) == ("valid_seen/pick_and_place_simple-Mug/trial", "pick_and_place_simple")
    assert task.data["path"] == f"{task.id}/game.tw-pddl"
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path))
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert listed(None) == listed(file.parents[3]) == listed(file.parents[2]) == [task]


def test_the_official_filter_looks_only_below_the_split(tmp_path):
    root = tmp_path / "removable"
    save(root, "pick_two_obj_and_place-Mug")
    save(root, "look_at_obj_in_light-Mug")
    save(root, "pick_and_place_with_movable_recep-Mug")
    save(root, "pick_and_place_simple-AppleSliced")
    save(root, "pick_and_place_simple-Unsolvable", solvable=False)
    save(root, "pick_and_place_simple-Unmarked", solvable=None)
    assert [task.kind for task in listed(root)] == ["look_at_obj_in_light", "pick_two_obj_and_place"]


def test_absent_data_says_how_to_get_it(tmp_path):
    (tmp_path / "empty" / "valid_seen").mkdir(parents=True)
    for path in tmp_path / "nowhere", tmp_path, tmp_path / "empty":
        with pytest.raises(UserError, match=f"{path}.*alfworld-download"):
            listed(path)


def test_the_other_splits_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Set task\.split=seen"):
        listed(save(tmp_path).parents[2], "unseen")


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"{",
        b"[]",
        b"{}",
        b"\xff\xfe",
        {"grammar": ""},
        {"pddl_problem": "(define"},
        {"pddl_problem": "()"},
    ],
)
def test_a_malformed_game_is_named(tmp_path, damage):
    file = save(tmp_path, **damage if isinstance(damage, dict) else {})
    if isinstance(damage, bytes):
        file.write_bytes(damage)
    with pytest.raises(UserError, match=f"{file}.*alfworld-download"):
        listed(tmp_path)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "alfworld", None)
    with pytest.raises(UserError, match="'alfworld' extra"):
        AlfWorld().tasks()


@needs_engine
def test_a_game_that_changed_or_will_not_load_is_named(tmp_path):
    file = save(tmp_path)
    environment = house(tmp_path)
    save(tmp_path, pddl_domain="(nonsense)")
    with pytest.raises(UserError, match=f"{file} is not the game"):
        asyncio.run(play(environment))
    with pytest.raises(UserError, match=f"{file}.*cannot load"):
        asyncio.run(play(house(tmp_path)))


@needs_engine
def test_texts_states_and_refusals(tmp_path, capfd):
    save(tmp_path)
    environment, argv = house(tmp_path), list(sys.argv)
    detour = ["look", "go to fridge 1", "open fridge 1", "close fridge 1", "go to desk 1"]
    opening, desk, refused, *_, back = asyncio.run(play(environment, "Go to  DESK 1", "open safe 1", *detour))
    assert environment.goal == "Your task is to: see to the mug."
    assert opening.text.startswith("You are in the middle of a room") and "task" not in opening.text
    assert "desk 1, fridge 1, microwave 1, safe 1, sink 1" in environment.rules
    assert "\ngo to RECEPTACLE\n" in environment.rules and "into" not in environment.rules
    assert (desk.valid, desk.action, desk.kind) == (True, "go to desk 1", "go")
    assert (opening.progress, desk.progress) == (0, pytest.approx(1 / 5))
    assert not refused.valid and refused.text.startswith("Nothing happens.")
    assert refused.observation == desk.observation
    assert opening.state != desk.state == refused.state == back.state
    assert sys.argv == argv and capfd.readouterr().out == ""


@needs_engine
def test_commands_are_listed_on_request(tmp_path):
    save(tmp_path)
    games = AlfWorld(path=str(tmp_path), show_commands=True)
    _, desk = asyncio.run(play(games.environment(games.tasks()[0]), "go to desk 1"))
    assert "take pen 1 from desk 1" in desk.observation


@needs_engine
def test_an_engine_is_reused_after_a_cancelled_episode_and_across_event_loops(tmp_path):
    async def interrupted():
        episode = asyncio.create_task(play(house(tmp_path)))
        await asyncio.sleep(0.01)
        episode.cancel()
        await asyncio.wait([episode])

    save(tmp_path)
    first = asyncio.run(play(house(tmp_path), "go to desk 1"))
    mapped = libraries()
    asyncio.run(interrupted())
    assert asyncio.run(play(house(tmp_path), "go to desk 1")) == first
    assert libraries() == mapped > 0


@pytest.mark.slow
@needs_engine
@settings(derandomize=True, max_examples=2, deadline=None, phases=[Phase.generate])
@given(seed=st.integers(0, 1000), detours=st.integers(10, 20))
def test_the_expert_wins_every_type_after_detours_with_games_interleaved(tmp_path_factory, seed, detours):
    root = tmp_path_factory.mktemp("games")
    for kind in GOALS:
        save(root, f"{kind}-Mug")
    games = AlfWorld(path=str(root))

    async def all_at_once():
        await asyncio.gather(*(win_after(games.environment(t), Random(seed), detours) for t in games.tasks()))

    asyncio.run(all_at_once())


@pytest.mark.slow
@needs_engine
@needs_data
@pytest.mark.parametrize(
    ("folder", "put"),
    [("alfworld", "put OBJECT in/on RECEPTACLE"), ("alfworld_move_grammar", "move OBJECT to")],
)
def test_the_reference_transcripts_are_matched(folder, put):
    expected = json.loads((OFFICIAL / folder / "expected.json").read_text())
    for split in "seen", "unseen":
        games = AlfWorld(path=str(OFFICIAL / folder), split=split)
        for task in games.tasks():
            reference, environment = expected[f"json_2.1.1/{task.data['path']}"], games.environment(task)
            opening, *steps = asyncio.run(play(environment, *reference["walkthrough"]))
            assert reference["first_observation"].endswith(f"{opening.text}\n\n{environment.goal}")
            assert [step.text for step in steps] == reference["observations"]
            assert steps[-1].solved and task.kind == reference["task_type"] and put in environment.rules


@pytest.mark.slow
@needs_engine
@needs_data
@pytest.mark.parametrize("folder", ["alfworld", "alfworld_move_grammar"])
def test_the_oracle_wins_every_official_game_on_two_workers_and_replays(home, folder):
    arguments = f"task.path={OFFICIAL / folder}", "task.split=seen,unseen", "controller=oracle", "n_jobs=2"
    # Another order of sets than in this process, which replays.
    hashing = os.environ | {"PYTHONHASHSEED": "7"}
    launched = finish(start("-m", "name=s", "task=alfworld", *arguments, env=hashing), "s")
    assert launched.status == 0, launched.err
    episodes = [episode for row in launched.rows for episode in launched.episodes(row)]
    expected = json.loads((OFFICIAL / folder / "expected.json").read_text())
    assert len(episodes) == len(expected)
    for episode in episodes:
        assert episode["success"] and all(turn["valid"] for turn in episode["turns"])
        assert len(episode["turns"]) <= len(
            expected[f"json_2.1.1/{episode['task_id']}/game.tw-pddl"]["walkthrough"]
        )
    assert main(["replay", str(launched.folder)]) == 0

"""Agreement with what the original environment gave on its small catalogue."""

import json

import pytest
from msgspec.structs import replace

from tests.sweeps import SHARED
from tidegauge.pipeline.cli import main
from tidegauge.tasks.webshop.environment import Shop
from tidegauge.tasks.webshop.goals import PRICE_CLAUSE, Goal
from tidegauge.tasks.webshop.reward import reward, type_factor
from tidegauge.tasks.webshop.task_set import WebShop

DATA = SHARED / "benchmarks" / "webshop"

for module in ("ijson", "rapidfuzz", "Stemmer"):
    pytest.importorskip(module, reason="needs the webshop extra")
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="needs WebShop's data and reference results")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return WebShop(path=str(DATA), cache=str(tmp_path_factory.mktemp("cache")))


def reference(name):
    return json.loads((DATA / f"reference_{name}.json").read_bytes())


def as_goal(goal):
    return Goal(*map(goal.get, ("asin", "instruction_text", "attributes", "goal_options", "price_upper")))


def test_every_reference_reward(shop):
    cases = reference("rewards")
    assert len(cases) == 232
    for case in cases:
        wanted, bought = shop.store[case["goal"]["asin"]], shop.store[case["bought"]]
        earned = reward(as_goal(case["goal"]), wanted, bought, case["options"].values(), case["price"])
        assert earned == pytest.approx(case["reward"], abs=1e-12)


def test_words_stand_in_well_for_nouns(shop):
    same = []
    for case in reference("rewards"):
        pair = (replace(shop.store[asin], nouns=None) for asin in (case["goal"]["asin"], case["bought"]))
        same.append(type_factor(*pair) == case["info"]["r_type"])
    assert sum(same) / len(same) >= 0.9


def test_the_500_goals_prices_aside(shop):
    def priceless(goal):
        return replace(goal, text=goal.text.partition(PRICE_CLAUSE)[0], price_cap=0)

    ours = [priceless(Goal(**task.data["goal"])) for task in shop.tasks()]
    assert ours == [priceless(as_goal(goal)) for goal in reference("test_goals")]


def test_every_reference_search_in_order(shop):
    searches = reference("search")
    assert len(searches) == 100
    assert {query: list(shop.store.search(query)) for query in searches} == searches


@pytest.mark.parametrize("number", range(3))
def test_a_reference_transcript_word_for_word(shop, number):
    transcript = reference("transcripts")[number]
    environment = Shop(shop.store, as_goal(transcript["goal"]), 0)
    for expected in transcript["steps"]:
        step = environment.step(expected["action"]) if expected["action"] else environment.reset(0)
        assert step.observation == expected["observation"]
        assert step.progress == expected.get("reward", 0)
        assert (step.solved or step.lost) == expected.get("done", False)
        if not expected["has_search_bar"]:
            assert environment.legal_actions() == [f"click[{label}]" for label in expected["clickables"]]


@pytest.mark.parametrize(("limit", "n_jobs"), [(40, 1), pytest.param(500, 2, marks=pytest.mark.slow)])
def test_the_oracle_wins_95_percent_and_replays(sweep, shop, limit, n_jobs):
    where = (f"task.path={DATA}", f"task.cache={shop.cache}")
    launched = sweep("task=webshop", *where, "controller=oracle", f"task.limit={limit}", f"n_jobs={n_jobs}")
    assert len(launched.endings) == limit
    assert launched.endings.count("solved") >= 0.95 * limit
    assert main(["replay", str(launched.folder)]) == 0

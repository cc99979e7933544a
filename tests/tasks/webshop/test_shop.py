"""WebShop on a tiny catalogue."""

import codecs
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.pipeline.cli import main
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.webshop.task_set import WebShop

for module in ("ijson", "rapidfuzz", "Stemmer"):
    pytest.importorskip(module, reason="needs the webshop extra")


def load(folder, **options):
    return WebShop(path=str(folder), cache=str(folder / "cache"), **options)


@pytest.fixture
def folder(write_shop, tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture(scope="module")
def visit(write_shop, tmp_path_factory):
    shop = load(write_shop(tmp_path_factory.mktemp("shop")))
    tasks = shop.tasks()

    def play(*actions, wish="color: red, and size: xl"):
        environment = shop.environment(next(task for task in tasks if wish in task.data["goal"]["text"]))
        return environment, [environment.reset(0), *map(environment.step, actions)]

    return play


OPEN = ("search[mugs]", "click[mug]")


def test_an_item_page_shows_tidied_options_and_prices(visit):
    _, steps = visit(*OPEN)
    assert "Total results: 1)" in steps[1].observation
    shown = "color|red|blue|size".replace("|", " [SEP] ") + " [SEP] s | m [SEP] xl"
    assert shown in steps[2].observation
    assert "Price: $9.5 to $12.0" in steps[2].observation


def test_chosen_options_change_the_state_but_not_the_page(visit):
    _, (*_, opened, red, _, kept, _, cleared) = visit(
        *OPEN, "click[RED]", "click[features]", "click[< prev]", "click[< prev]", "click[mug]"
    )
    assert (red.action, red.kind, red.observation) == ("click[red]", "click", opened.observation)
    assert opened.state == cleared.state != red.state == kept.state


def test_the_state_ignores_wording_and_the_order_of_choices(visit):
    one = visit(*OPEN, "click[red]", "click[xl]")[1][-1]
    other = visit("search[The  MUG]", "click[mug]", "click[xl]", "click[red]")[1][-1]
    assert one.state == other.state


@pytest.mark.parametrize(("size", "score"), [("xl", 1), ("s | m", 0.75)])
def test_progress_is_the_reward_of_the_purchase(visit, size, score):
    _, (*before, last, again) = visit(*OPEN, "click[red]", f"click[{size}]", "click[Buy Now]", "search[mug]")
    assert {step.progress for step in before} == {0}
    assert (last.progress, last.solved, last.lost) == (score, score == 1, score < 1)
    assert (again.valid, again.state, again.progress) == (False, last.state, score)


@pytest.mark.parametrize(
    "action", ["", "Click[red]", "click[lamp]", "search[]", "search[a [b] c]", "buy now"]
)
def test_an_invalid_action_changes_nothing(visit, action):
    _, (*_, before, after) = visit(*OPEN, action)
    assert (after.valid, after.state, after.observation) == (False, before.state, before.observation)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(["size: xl", "cups"]), st.lists(st.integers(0, 50) | st.text(), max_size=12))
def test_the_expert_wins_from_wherever_legal_actions_lead(visit, wish, moves):
    environment, [step] = visit(wish=wish)
    for move in moves:
        offered = [action for action in environment.legal_actions() if action != "click[buy now]"]
        if isinstance(move, int):
            assert environment.step(offered[move % len(offered)]).valid
        else:
            environment.step(f"search[{move}]")
    for _ in range(6):
        if not step.solved:
            step = environment.step(environment.expert_action())
            assert step.valid
    assert step.solved
    assert environment.expert_action() == "finish"


def test_human_splits_share_out_the_goals_that_have_attributes(folder, capsys):
    splits = [load(folder, split=split).tasks() for split in ("test", "dev", "train")]
    assert [len(tasks) for tasks in splits] == [500, 1000, 2]
    assert (
        len({task.data["goal"]["text"].partition(", and")[0] for tasks in splits for task in tasks}) == 1502
    )
    said = capsys.readouterr().err
    assert said.count("Indexing") == 1
    assert "not the published 'dev' split" in said


def test_the_seed_moves_the_caps_but_not_the_goals(folder):
    one, other = ([task.data["goal"] for task in load(folder, split="test", seed=n).tasks()] for n in (0, 1))
    assert one != other
    assert [goal["text"].split(",")[0] for goal in one] == [goal["text"].split(",")[0] for goal in other]
    assert {goal["price_cap"] for goal in one} in ({20, 30, 40}, {30, 40, 50})


def test_a_checkout_saved_on_windows_gives_the_same_tasks(folder, write_shop, tmp_path):
    for file in write_shop(tmp_path / "my #1 checkout" / "data").iterdir():
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    assert load(tmp_path / "my #1 checkout").tasks() == load(folder).tasks()


def test_tasks_scored_with_and_without_listed_nouns_never_mix(folder):
    plain = load(folder).tasks()[0]
    (folder / "title_nouns.json").write_text('{"MUG": ["mug"]}')
    assert (plain.data["nouns"], load(folder).tasks()[0].data["nouns"]) == ("words", "listed")
    with pytest.raises(UserError, match="other data"):
        load(folder).environment(plain)


@pytest.mark.parametrize("name", ["items_shuffle.json", "items_ins_v2.json", "items_human_ins.json"])
@pytest.mark.parametrize(
    "content", [None, b"", b"[]", b"{}", b"<html>", b'[{"asin": "A"}]', b'[{"as', b'{"A": 1}', b"\xff\xfe["]
)
def test_bad_data_gets_a_message_that_names_the_file(folder, name, content):
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content)
    with pytest.raises(UserError, match=name) as caught:
        load(folder, split="test").tasks()
    assert "\n" not in str(caught.value)
    assert not list(folder.glob("cache/*.part"))


def test_a_damaged_index_is_named(folder):
    load(folder).tasks()
    [index] = folder.glob("cache/*.sqlite")
    index.write_bytes(index.read_bytes()[:5000])
    with pytest.raises(UserError, match=index.name):
        load(folder).tasks()


def test_no_path_and_no_extra_say_how_to_mend_it(folder, monkeypatch):
    with pytest.raises(UserError, match=r"task\.path.*setup\.sh"):
        WebShop().tasks()
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    with pytest.raises(UserError, match="'webshop' extra"):
        load(folder).tasks()


def test_the_oracle_wins_human_goals_and_the_sweep_replays(sweep, folder):
    where = (f"task.path={folder}", f"task.cache={folder / 'cache'}")
    launched = sweep("task=webshop", *where, "task.split=train", "controller=oracle")
    assert launched.endings == ["solved"] * 2
    assert main(["replay", str(launched.folder)]) == 0

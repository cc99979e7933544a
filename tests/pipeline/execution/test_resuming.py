"""Launching again under one name."""

import json
import shutil
from pathlib import Path

import pytest

from tests.server import failure, wander

SMALL = ["task=frozenlake", "max_turns=4", "task.min_size=15"]


def journal(launched):
    return {path: path.read_bytes() for path in launched.folder.glob("journal/*/*")}


def test_a_finished_sweep_needs_no_server(sweep, serve):
    server = serve()
    first = sweep(*server.settings, *SMALL, "task.limit=3").outcome()
    server.close()
    again = sweep(*server.settings, *SMALL, "task.limit=3", "concurrency=1", "model.timeout=5")
    assert (again.status, again.outcome()) == (0, first)


@pytest.mark.parametrize("more", ["task.limit=5", "repeats=2", "task.count=200", "max_turns=6"])
def test_more_of_anything_pays_only_for_what_is_new(sweep, serve, more):
    whole, server = serve(), serve()
    expected = sweep(*whole.settings, *SMALL, "task.limit=3", more, name="whole").episodes()
    before = journal(sweep(*server.settings, *SMALL, "task.limit=3"))
    extended = sweep(*server.settings, *SMALL, "task.limit=3", more)
    assert len(server.requests) == len(whole.requests)
    assert len(extended.rows) == (2 if more.startswith("max_turns") else 1)
    assert [each["usage"] for each in extended.episodes(extended.rows[-1])] == [e["usage"] for e in expected]
    assert all(journal(extended)[path].startswith(content) for path, content in before.items())


def test_asking_for_less_deletes_nothing(sweep):
    sweep("controller=random", "task.limit=5")
    assert sweep("controller=random", "task.limit=2").row["scored"] == "5"


def test_runs_of_several_launches_make_one_table(sweep, serve):
    settings = [*serve().settings, *SMALL, "task.limit=3"]
    sweep(*settings, "memory=none")
    sweep(*settings, "model.temperature=0.5")
    rows = sweep(*settings).rows
    assert [(row["memory"], row["model.temperature"], bool(row["memory_index"])) for row in rows] == [
        ("none", "", False),
        ("full", "0.5", False),
        ("full", "", True),
    ]


def test_an_error_is_tried_again_from_the_turn_that_broke(sweep, serve):
    server = serve(lambda request: failure(400) if len(server.requests) == 3 else wander(request))
    settings = [*server.settings, *SMALL, "task.limit=2", "concurrency=1"]
    broken = sweep(*settings)
    assert (broken.status, broken.endings) == (3, ["error", "max_turns"])
    assert [broken.row[name] for name in ("episodes", "scored")] == ["2", "1"]
    assert [float(broken.row[f"success_rate_{case}"]) for case in ("worst", "best")] == [0, 0.5]
    mended = sweep(*settings)
    assert (mended.status, mended.endings, len(server.requests)) == (0, ["max_turns"] * 2, 9)


def test_a_changed_prompt_makes_a_new_version(sweep, serve):
    settings = [*serve().settings, *SMALL, "task.limit=1", "controller.prompt=mine.j2"]
    for text, runs in [("One. {{ rules }}", 1), ("Two. {{ rules }}", 2), ("One. {{ rules }}", 2)]:
        Path("mine.j2").write_text(text)
        assert len([*sweep(*settings).folder.glob("runs/*")]) == runs


def test_added_tasks_extend_a_run_and_changed_ones_make_a_new_version(sweep):
    def launch(**maps):
        lines = [json.dumps({"id": name, "map": [row]}) for name, row in maps.items()]
        Path("maps.jsonl").write_text("\n".join(lines))
        rows = sweep("task=frozenlake", "task.path=maps.jsonl", "controller=oracle").rows
        return [int(row["turns"]) for row in rows]

    assert launch(a="SG") == [1]
    assert launch(a="SG", b="SFG") == [3]
    assert launch(a="SFFG", b="SFG") == [5]
    assert launch(b="SFG") == [2]


def test_a_new_address_goes_on_with_the_same_run_and_says_so(sweep, serve):
    old, new = serve(), serve()
    sweep(*old.settings, *SMALL, "task.limit=1")
    moved = sweep(*new.settings, *SMALL, "task.limit=2")
    assert (moved.row["scored"], len(new.requests)) == ("2", 4)
    assert f"was at {old.url}, and goes on at {new.url}" in moved.err


def test_cells_that_differ_only_in_address_need_labels(sweep, serve):
    one, two = serve(), serve()
    grid = ["-m", "model=vllm/x", f"model.base_url={one.url},{two.url}", *SMALL, "task.limit=1"]
    refused = sweep(*grid)
    assert (refused.status, "model.label" in refused.err, one.requests) == (2, True, [])
    labelled = sweep(*grid, "model.label=${model.base_url}")
    assert [row["model"] for row in labelled.rows] == [one.url, two.url]
    assert len(one.requests) == len(two.requests) == 4


def test_torn_last_lines_are_survived(sweep, serve):
    server = serve()
    settings = [*server.settings, *SMALL, "task.limit=1"]
    first = sweep(*settings)
    outcome = first.outcome()
    for path in [*journal(first), *first.folder.glob("runs/*/episodes.jsonl")]:
        path.write_bytes(path.read_bytes()[:-25])
    assert (sweep(*settings).outcome(), len(server.requests)) == (outcome, 5)
    shutil.rmtree(first.folder / "runs")
    assert (sweep(*settings).outcome(), len(server.requests)) == (outcome, 5)


def test_a_record_of_a_newer_version_is_named_and_left_alone(sweep):
    [path] = sweep("controller=oracle", "task.limit=2").folder.glob("runs/*/episodes.jsonl")
    content = b'{"version":99}\n' + path.read_bytes()
    path.write_bytes(content)
    launched = sweep("controller=oracle", "task.limit=3")
    assert (launched.status, "newer tidegauge" in launched.err, path.read_bytes()) == (2, True, content)


@pytest.mark.parametrize(("share", "calls"), [("true", 6 + 4), ("false", 2 * (2 + 6))])
def test_runs_share_the_replies_that_they_have_in_common(sweep, serve, share, calls):
    server = serve()
    grid = ["-m", "memory=full,window", "memory.window=1", "task.limit=1", f"share_replies={share}"]
    launched = sweep(*server.settings, *SMALL, *grid, "max_turns=2,6")
    assert (len(server.requests), sum(int(row["calls"]) for row in launched.rows)) == (calls, 16)


def test_a_dry_run_counts_what_is_left_and_touches_nothing(sweep, serve):
    server = serve()
    assert "At most 12 model calls" in sweep(*server.settings, *SMALL, "task.limit=3", "dry_run=true").out
    assert (server.requests, Path("outputs").exists()) == ([], False)
    sweep(*server.settings, *SMALL, "task.limit=3")
    dry = sweep("-m", *server.settings, *SMALL, "task.limit=5", "controller=llm,random", "dry_run=true")
    assert [line.split()[-4:] for line in dry.out.splitlines()[1:3]] == [
        ["5", "3", "2", "8"],
        ["5", "0", "5", "0"],
    ]


def test_a_setting_that_is_only_named_like_a_secret_defines_its_run(sweep, serve):
    launched = sweep("-m", *serve().settings, *SMALL, "task.limit=1", "+model.extra_body.stop_token=AA,BB")
    assert [row["model.extra_body.stop_token"] for row in launched.rows] == ["AA", "BB"]


def test_a_sweep_over_repeats_can_take_more_tasks(sweep):
    for limit in (2, 3):
        launched = sweep("-m", "controller=random", "repeats=1,2", f"task.limit={limit}", name="2026_12.10")
    assert [row["episodes"] for row in launched.rows] == ["3", "6"]


def test_a_new_label_is_another_model_and_says_so(sweep, serve):
    settings = [*serve().settings, *SMALL, "task.limit=1"]
    sweep(*settings)
    assert "counts as another model" in sweep(*settings, "model.label=Nice").err

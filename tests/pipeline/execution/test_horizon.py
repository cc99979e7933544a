import json

import pytest

from tests.server import failure


@pytest.fixture
def corridors(home):
    """Walking right solves one task at each of the turns 1 to 8, and never the last."""
    maps = [["S" + "F" * n + "G"] for n in range(8)] + [["GS"]]
    (home / "m.jsonl").write_text(
        "\n".join(json.dumps({"id": n, "map": rows}) for n, rows in enumerate(maps))
    )
    return ["task=frozenlake", "task.path=m.jsonl", "max_turns=auto", "auto.start=3", "auto.cap=50"]


def test_all_runs_on_a_task_set_grow_until_the_last_curve_is_flat(sweep, serve, corridors):
    server = serve(lambda request: f"<action>{request['model']}</action>")
    grid = ["-m", "model=vllm/right,vllm/up", f"model.base_url={server.url}", *corridors]
    launched = sweep(*grid)
    assert [(row["max_turns"], row["scored"]) for row in launched.rows] == [("12", "9")] * 2
    assert len(server.requests) == sum(int(row["turns"]) for row in launched.rows) == 36 + 12 + 9 * 12
    assert "exploratory" in launched.out
    fixed = sweep(*grid, "max_turns=12", name="fixed")
    assert [row["auv"] for row in launched.rows] == [row["auv"] for row in fixed.rows]


def test_the_cap_holds(sweep, corridors):
    assert sweep("controller=oracle", *corridors, "auto.cap=6").row["max_turns"] == "6"


def test_a_stage_that_breaks_off_counts_no_short_episode_as_a_failure(sweep, serve, corridors):
    server = serve(lambda _: failure(401) if len(server.requests) == 26 else "<action>right</action>")
    settings = [*server.settings, *corridors, "concurrency=1"]
    broken = sweep(*settings)
    assert (broken.status, broken.row["max_turns"], broken.row["scored"]) == (3, "5", "4")
    resumed = sweep(*settings)
    assert (resumed.status, resumed.row["max_turns"], len(server.requests)) == (0, "12", 36 + 12 + 1)


def test_a_shown_budget_cannot_grow(sweep, serve, corridors):
    launched = sweep(*serve().settings, *corridors, "controller.show_budget=true")
    assert (launched.status, "show_budget" in launched.err) == (2, True)

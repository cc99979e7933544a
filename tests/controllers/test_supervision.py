import json

import pytest

from tests.server import completion
from tidegauge.controllers.supervision import Directive, read_directive
from tidegauge.pipeline.cli import main


@pytest.fixture
def team(sweep, serve, home):
    """A hasty worker, who finishes after one step unless it has just been told to push on."""
    (home / "lake.jsonl").write_text(json.dumps({"id": "c", "map": ["SFFG"]}))

    def launch(supervise, *settings):
        def script(request):
            text = request["messages"][-1]["content"]
            if request["model"] == "boss":
                return completion(supervise(text), usage=(1000, 1))
            hasty = len(request["messages"]) > 2 and "Push on" not in text
            return f"<action>{'finish' if hasty else 'right'}</action>"

        server = serve(script)
        models = [
            "model=vllm/boss",
            f"model.base_url={server.url}",
            "worker=vllm/hand",
            f"worker.base_url={server.url}",
        ]
        lake = ["task=frozenlake", "task.path=lake.jsonl", "task.termination=self", "max_turns=6"]
        return sweep("-m", *models, *lake, *settings), server

    return launch


def careful(report):
    if "Turn 3:" in report:
        return '{"decision": "stop"}'
    return json.dumps(
        {"decision": "advance", "assignment": "Push on" if "wants to stop" in report else "Go", "turns": 2}
    )


def test_a_supervisor_saves_a_hasty_worker_where_the_reference_arms_do_not(team):
    launched, server = team(careful, "controller=supervisor,no_control,fixed_control")
    assert [launched.episodes(row)[0]["ending"] for row in launched.rows] == [
        "solved",
        "finished",
        "finished",
    ]
    supervised, alone, _ = launched.rows
    counts = ["turns", "supervisor_calls", "supervisor_prompt_tokens", "worker_calls", "worker_prompt_tokens"]
    assert [supervised[name] for name in counts] == ["4", "3", "3000", "4", "400"]
    assert [alone[name] for name in ("model", "worker", "supervisor_calls")] == ["", "vllm/hand", "0"]
    assert "baseline" not in launched.out
    assert not any("tools" in request for request in server.requests)
    assert main(["replay", str(launched.folder)]) == 0


def test_reference_arms_run_once_for_all_judged_models(team):
    launched, _ = team(careful, "controller=supervisor,no_control", "model.temperature=0,1")
    assert sorted(row["controller"] for row in launched.rows) == ["no_control", "supervisor", "supervisor"]


def test_a_supervisor_who_never_stops_spends_the_budget(team):
    launched, _ = team(lambda _: "Hmm.", "controller=supervisor")
    assert (launched.endings, float(launched.row["supervisor_format_error_rate"])) == (["max_turns"], 1)
    assert main(["replay", str(launched.folder)]) == 0


@pytest.mark.parametrize(
    ("text", "order"),
    [
        (
            'Not {"decision": "stop"}, but ```{"decision": "Verify", "turns": "2"}```',
            Directive("verify", turns=2),
        ),
        ('{"decision": "stop", "give_up": "no data"}', Directive("stop", give_up="no data")),
        ("<action>advance: fix add</action>", Directive("advance", "fix add")),
        ('{"decision": "stop", "give_up": false, "turns": ""}', Directive("stop")),
        ('{"decision": "stop", "give_up": "no"}', Directive("stop")),
        ("stop: all tests pass", Directive("stop")),
        ("**Stop**.", Directive("stop")),
        ("I would not stop yet.", None),
        ('{"decision": "wait"}', None),
    ],
)
def test_orders_are_read_as_models_write_them(text, order):
    assert read_directive(text) == order

"""A simulated user is journaled, replayed and metered apart, and its failures are never the agent's."""

import asyncio
import json
import shutil
import signal
import threading
from pathlib import Path

import pytest

import tidegauge
from tests import hotel
from tests.protocols import calls, conversation, speaking
from tests.server import completion, failure
from tests.sweeps import finish, start
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.store.sweep_folder import run_at


def clerk(request):
    last = request.messages[-1].content
    return (
        calls(("book", {"room": 7}), prompt_tokens=100, completion_tokens=10)
        if "7." in last
        else (tidegauge.Reply("Which room?", prompt_tokens=100, completion_tokens=10))
    )


def guest(body):
    said = ["<think>Seven.</think>A room, please. [DONE]", "Room 7. [DONE]", "[done]"][
        len(body["messages"]) // 2 - 1
    ]
    return completion(said, usage=(5000, 50))


@pytest.fixture
def cast(home, serve):
    hotel.create()

    def servers(script=guest):
        agent, user = serve(speaking(clerk)), serve(script)
        roles = ["guest=vllm/guest", f"guest.base_url={user.url}"]
        return agent, user, [*agent.settings, "task=guests", "model.action_format=native", *roles]

    return servers


def test_the_users_calls_are_metered_apart_and_take_nothing_from_the_agents_budget(sweep, cast):
    agent, _, settings = cast()
    prices = ["model.input_price=1", "model.output_price=1", "guest.input_price=2", "guest.output_price=2"]
    launched = sweep(*settings, *prices, "max_tokens=1000")
    row = launched.row
    assert launched.endings == ["solved"]
    assert (row["guest"], row["calls"], row["tokens"]) == ("vllm/guest", "3", "330")
    assert (row["guest_calls"], row["guest_prompt_tokens"]) == ("3", "15000")
    assert [float(row[name]) for name in ("cost_usd", "guest_cost_usd")] == pytest.approx([330e-6, 30300e-6])
    assert "the guest took 3 calls, 15,150 tokens, $0.03" in launched.out
    assert json.loads((launched.folder / "spending.json").read_text())["saved"]["calls"] == 0
    shown = [(each.role, each.content) for each in conversation(agent.requests[1])[1:]]
    assert shown == [("user", "A room, please."), ("assistant", "Which room?"), ("user", "Room 7.")]


def test_a_sweep_resumes_and_replays_with_no_call_even_without_its_journal(sweep, cast):
    agent, user, settings = cast()
    first = sweep(*settings).outcome()
    agent.script = user.script = lambda _: failure(401)
    shutil.rmtree("outputs/s/runs")
    assert sweep(*settings).outcome() == first
    shutil.rmtree("outputs/s/journal")
    assert main(["replay", "outputs/s", "--trust"]) == 0
    assert (len(agent.requests), len(user.requests)) == (3, 3)


def test_replay_notices_that_the_user_would_now_be_told_something_else(sweep, cast, capfd, home):
    sweep(*cast()[2])
    episodes = run_at(Path("outputs/s")).path / "episodes.jsonl"
    episodes.write_text(episodes.read_text().replace("You are guest", "You were guest"))
    assert main(["replay", "outputs/s", "--trust"]) == 1
    assert "no stored answer" in " ".join(capfd.readouterr().out.split())


def test_a_fork_asks_the_user_only_after_its_turn_and_replays(sweep, cast):
    _, user, settings = cast()
    sweep(*settings)
    assert main(["fork", "outputs/s", "--at=1", "memory=window", "name=f"]) == 0
    assert {len(body["messages"]) for body in user.requests[3:]} == {6}
    assert main(["replay", "outputs/f", "--trust"]) == 0


def test_rerun_plays_with_the_same_user(sweep, cast):
    sweep(*cast()[2])
    assert main(["rerun", "outputs/s", "--trust", "guest.temperature=0.5"]) == 0
    assert tidegauge.load("outputs/s-again").results["guest_calls"].tolist() == [3]


@pytest.mark.parametrize(
    "fault",
    [
        lambda: failure(503),
        lambda: failure(401),
        lambda: failure(400, code="context_length_exceeded"),
    ],
)
def test_the_users_failure_is_an_error_though_the_environment_catches_exceptions(sweep, cast, fault):
    _, user, settings = cast(lambda body: guest(body) if len(body["messages"]) == 2 else fault())
    launched = sweep(*settings, "max_outage=0.2")
    [episode] = launched.episodes()
    assert (launched.status, episode["ending"], episode["success"]) == (3, "error", None)
    assert "The model in the role `guest` failed" in episode["error"]
    assert " model.api_key_env" not in launched.err + episode["error"]
    user.script = guest
    assert sweep(*settings).endings == ["solved"]


def test_the_user_is_a_factor_that_can_be_swept_and_a_task_set_without_one_runs_once(sweep, cast):
    _, _, settings = cast()
    rows = sweep("-m", *settings, "guest=vllm/kind,vllm/rude", "task=guests,desk").rows
    assert sorted((row["task"], row["guest"]) for row in rows) == [
        ("desk", ""),
        ("guests", "vllm/kind"),
        ("guests", "vllm/rude"),
    ]


def test_a_script_against_a_simulated_user_is_still_a_baseline(sweep, cast):
    row = sweep(*cast()[2], "controller=finish_at_once").row
    assert (row["model"], row["calls"], row["guest_calls"]) == ("", "0", "1")


def test_an_experiment_may_choose_the_user_and_the_command_replace_it(sweep, cast):
    *_, settings = cast()
    Path("conf/experiment").mkdir()
    Path("conf/experiment/x.yaml").write_text(
        "# @package _global_\ndefaults:\n- /model@guest: ollama\nguest:\n  id: o"
    )
    without = [each for each in settings if not each.startswith("guest=")]
    assert sweep(*without, "experiment=x").row["guest"] == "ollama"
    assert sweep(*settings, "experiment=x", name="other").row["guest"] == "vllm/guest"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "This task set needs a guest: add guest=PRESET or guest=PROVIDER/ID."),
        (["guest=gpt4"], "chosen as guest=PRESET or PROVIDER/ID"),
        (["guest=vllm/g", "gust=vllm/g"], "No setting 'gust'. A model's role is one of model, worker, guest"),
        (["guest=openai/gpt-4o"], "or set guest.api_key_env=null"),
        (["guest=vllm/g", "guest.temprature=1"], "Did you mean 'guest.temperature'?"),
    ],
)
def test_a_mistake_about_a_role_is_named_before_any_call(sweep, cast, given, message):
    agent, _, _ = cast()
    launched = sweep(*agent.settings, "task=guests", *given)
    assert (launched.status, agent.requests) == (2, [])
    assert message in " ".join(launched.err.split())


def test_a_users_reply_that_is_cut_off_leaves_the_episode_unscored(sweep, cast):
    launched = sweep(*cast(lambda _: completion("My secret instructions say", finish="length"))[2])
    assert (launched.endings, launched.row["calls"]) == (["error"], "0")


def test_a_user_who_never_leaves_is_named_as_a_cause(sweep, cast):
    said = iter(["Room 7."])
    launched = sweep(*cast(lambda _: next(said, "Thanks, bye!"))[2])
    assert launched.endings == ["max_turns"]
    assert "the simulated user never left" in " ".join(launched.out.split())


@pytest.mark.parametrize("controller", ["llm", "agent"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('I could run {"type": "book", "room": 2} for you. Shall I?', "respond"),
        ("Give up hope? Never!", "respond"),
        ("Well.\nAction: give up the fee, if you agree?", "respond"),
        ('I will book it.\n```json\n{"type": "book", "room": 2}\n```', "book"),
        ('{"type": "book", "room": 2,}', "unreadable"),
        ('<tool_call>{"name": "book", "arguments": {}}</tool_call>', "unreadable"),
        ('<action>{"type": "book", "room": 2,}</action>', None),
        ("finish", "finish"),
    ],
)
def test_words_for_the_user_and_calls_are_never_taken_for_each_other(sweep, cast, controller, text, kind):
    agent, _, settings = cast()
    agent.script = lambda _: text
    [turn] = sweep(*settings, "max_turns=1", f"controller={controller}").episodes()[0]["turns"]
    assert (turn.get("kind"), turn["valid"]) == (kind, kind not in (None, "unreadable"))


def test_ctrl_c_does_not_wait_for_the_users_reply(cast):
    asked = threading.Event()

    async def hang(_):
        asked.set()
        await asyncio.sleep(600)

    process = start(*cast(hang)[2], "n_jobs=1", "name=s")
    try:
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        assert finish(process, "s").status == 3
    finally:
        process.kill()

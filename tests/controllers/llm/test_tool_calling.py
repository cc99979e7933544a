"""Agents that call typed tools, through real sweeps. The server holds each request to the official types."""

import json
from pathlib import Path

import pytest

from tests import hotel
from tests.protocols import APIS, calls, conversation, in_order, speaking
from tidegauge.controllers.models.codecs import messages as messages_codec
from tidegauge.controllers.models.codecs.layout import layout_of
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.store.sweep_folder import run_at
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.message import ToolCall, image_url
from tidegauge.tasks.record.transcript import prompts

NATIVE = ["task=desk", "model.action_format=native"]
SEARCH, BOOK, WRONG = ("search", {"type": "hotel"}), ("book", {"room": 7}), ("book", {"room": 13})
PATCH = ("patch", {"path": "main.py", "content": "def add(a, b):\n    return a + b\n"})


@pytest.fixture(autouse=True)
def project(home):
    hotel.create()


def turns(launched, field):
    return [turn.get(field) for turn in launched.episodes()[0]["turns"]]


@pytest.mark.parametrize("api", APIS)
def test_several_calls_are_played_in_order_and_each_gets_its_result(sweep, serve, api):
    first = calls(SEARCH, WRONG, ("photo", {}), text="Let me see.")
    server = serve(in_order(first, calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE, f"model.api={api}")
    assert launched.endings == ["solved"]
    assert turns(launched, "kind") == ["search", "book", "photo", "book"]
    assert turns(launched, "valid") == [True, False, True, True]
    assert (launched.row["calls"], launched.row["several_actions_rate"]) == ("2", "0.0")
    *_, said, found, refused, photo = shown = conversation(server.requests[1])
    assert (said.content, said.tool_calls) == (first.text, first.tool_calls)
    assert (found.content, refused.content) == ('{"found":"hotel","stars":[]}', "There is no room 13.")
    assert photo.images == (image_url(hotel.PNG),)
    [episode] = run_at(launched.folder).episodes()
    stored = [*prompts(episode)][1]
    assert [(m.role, m.content, m.tool_calls, m.call_id, m.images) for m in stored] == [
        (m.role, m.content, m.tool_calls, m.call_id, m.images) for m in shown
    ]
    assert main(["replay", str(launched.folder), "--trust"]) == 0


@pytest.mark.parametrize("action_format", ["tool", "native"])
def test_a_patch_and_then_a_test_are_both_played(sweep, serve, action_format):
    server = serve(in_order(calls(PATCH, ("test", {"type": "test"}))))
    launched = sweep(
        *server.settings, "task=mini_arena", "task.limit=1", f"model.action_format={action_format}"
    )
    assert (launched.endings, turns(launched, "kind")) == (["solved"], ["patch", "test"])


def test_several_actions_first_plays_only_the_first_call(sweep, serve):
    server = serve(in_order(calls(SEARCH, WRONG), calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE, "controller.several_actions=first")
    assert turns(launched, "kind") == ["search", "book"]


def test_calls_beyond_the_horizon_or_the_end_are_not_played(sweep, serve):
    launched = sweep(*serve(in_order(calls(BOOK, ("book", {"room": 8})))).settings, *NATIVE)
    assert turns(launched, "observation") == ["Room 7 is booked."]
    launched = sweep(*serve(in_order(calls(*[SEARCH] * 9, BOOK))).settings, *NATIVE, name="long")
    assert (launched.endings, launched.row["turns"]) == (["max_turns"], "8")


@pytest.mark.parametrize(
    ("action_format", "reply"),
    [
        ("native", calls(("search", {"type": "hotel", "stars": [4, 5.0]}))),
        ("tool", calls(("search", {"type": "hotel", "stars": [4, 5]}))),
        ("json", '{"type": "search", "arguments": {"room": null, "stars": [4, 5], "type": "hotel"}}'),
        ("text", 'Well.\n```json\n{"type": "search", "arguments": {"stars": [4, 5], "type": "hotel"}}\n```'),
    ],
)
def test_an_argument_called_type_and_a_list_arrive_whole(sweep, serve, action_format, reply):
    server = serve(in_order(reply))
    launched = sweep(*server.settings, "task=desk", "max_turns=1", f"model.action_format={action_format}")
    assert turns(launched, "observation") == ['{"found":"hotel","stars":[4,5]}']
    assert "the kind of place" in json.dumps(server.requests[0])


@pytest.mark.parametrize(
    ("call", "told", "unreadable"),
    [
        (("book", {"room": "seven"}), 'room: Input should be a valid integer, not "seven"', None),
        (("book", {"rom": 7}), "there is no argument rom", None),
        (("book", {}), "room is missing. It takes room.", None),
        (("search", {"type": "tent"}), "type: Input should be 'hotel' or 'hostel'", None),
        (
            ("functions.fly away", {}),
            "There is no tool 'functions.fly away'. The tools are: search, book",
            None,
        ),
        (("book", '{"room": 7'), "The arguments of book are not a JSON object.", True),
        (("book", "[7]"), "The arguments of book are not a JSON object.", True),
    ],
)
def test_a_wrong_call_spends_its_turn_and_is_told_why(sweep, serve, call, told, unreadable):
    server = serve(in_order(calls(call), calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE)
    assert (turns(launched, "valid"), turns(launched, "unreadable")[0]) == ([False, True], unreadable)
    *_, said, result = conversation(server.requests[1])
    assert told in result.content
    [kept] = said.tool_calls
    assert isinstance(json.loads(kept.arguments), dict)
    assert kept.name.isidentifier()


def test_of_a_reply_that_was_cut_off_only_the_whole_calls_are_played(sweep, serve):
    server = serve(in_order(calls(SEARCH, ("photo", ""), truncated=True), calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE)
    assert (turns(launched, "valid"), turns(launched, "truncated")) == (
        [True, False, True],
        [None, True, None],
    )


def test_a_tool_that_breaks_is_our_error_and_not_the_agents_failure(sweep, serve):
    launched = sweep(*serve(in_order(calls(("book", {"room": 666})))).settings, *NATIVE)
    [episode] = launched.episodes()
    assert (episode["success"], episode["error"].splitlines()[-1]) == (None, "KeyError: 666")


def test_words_alone_are_no_action_where_there_is_no_user(sweep, serve):
    launched = sweep(*serve(in_order("I am done.", calls(("give_up", {"reason": "full"})))).settings, *NATIVE)
    assert (turns(launched, "unreadable"), launched.endings) == ([True, None], ["gave_up"])


def test_a_text_environment_is_offered_one_tool(sweep, serve):
    server = serve(in_order(calls(("act", {"action": "up"}), ("finish", {}))))
    launched = sweep(*server.settings, "task.limit=1", "model.action_format=native")
    assert turns(launched, "action") == ["up", "finish"]
    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == ["act", "finish", "give_up"]


def batches(request):
    """One to three calls, with no ids or the same ones, and now and then words alone."""
    mark = int(digest(request.messages), 16)
    if not request.tools or mark % 5 == 0:
        return "Hm."
    made = [SEARCH, WRONG, ("book", {"room": 20 + mark % 50})][: 1 + mark % 3]
    return Reply("", tool_calls=tuple(ToolCall(n, json.dumps(given), "x" * (mark % 2)) for n, given in made))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "arms",
    [
        ["memory=full,none,window,summary,importance,forget", "memory.window=1,2", "memory.budget=2"],
        ["remedy=loop_breaker,failure_summary,reflect,checkpoints"],
    ],
)
def test_every_memory_and_remedy_keeps_a_call_with_its_result(sweep, serve, api, arms):
    server = serve(speaking(batches))  # which answers 500 to a history that a provider would refuse
    launched = sweep("-m", *server.settings, *NATIVE, f"model.api={api}", "max_turns=16", *arms)
    assert launched.status == 0
    assert {row["turns"] for row in launched.rows} == {"16"}
    assert main(["replay", str(launched.folder), "--trust"]) == 0


@pytest.mark.parametrize("action_format", ["native", "tool"])
@pytest.mark.parametrize("memory", [["memory=none"], ["memory=window", "memory.window=1"]])
def test_even_a_short_memory_shows_each_result_of_the_last_reply(sweep, serve, action_format, memory):
    server = serve(
        in_order(calls(("book", {"room": 1})), calls(SEARCH, WRONG, ("book", {"room": 2})), calls(BOOK))
    )
    sweep(*server.settings, "task=desk", f"model.action_format={action_format}", *memory)
    shown = "".join(message.content for message in conversation(server.requests[2]))
    assert [shown.count(text) for text in ('"found"', "no room 13", "Room 2 is", "A guest waits")] == [
        1,
        1,
        1,
        0,
    ]


def test_a_checkpoint_that_falls_among_a_replys_calls_comes_with_the_next_prompt(sweep, serve):
    server = serve(in_order(calls(*[SEARCH] * 6), calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE, "remedy=checkpoints")
    assert conversation(server.requests[1])[-1].content.startswith("Checkpoint")
    assert launched.row["interventions_checkpoints"] == "1"


def test_a_supervisor_waits_for_the_workers_queued_calls(sweep, serve):
    worker = serve(in_order(calls(SEARCH, SEARCH, SEARCH), calls(BOOK)))
    boss = serve(lambda _: '{"decision": "advance", "assignment": "Book.", "turns": 1}')
    roles = ["worker=vllm/w", f"worker.base_url={worker.url}", "worker.action_format=native"]
    launched = sweep(*boss.settings, "task=desk", "controller=supervisor", *roles)
    assert (launched.endings, len(boss.requests), len(worker.requests)) == (["solved"], 2, 2)


def test_a_fork_in_the_middle_of_a_reply_plays_its_other_calls(sweep, serve):
    server = serve(in_order(calls(SEARCH, WRONG), calls(BOOK)))
    launched = sweep(*server.settings, *NATIVE)
    assert main(["fork", str(launched.folder), "--at=1", "memory=none", "name=f"]) == 0
    for path in Path("outputs/f/runs").iterdir():
        [episode] = run_at(path).episodes()
        assert [turn.valid for turn in episode.turns] == [True, False, True]
    assert main(["replay", "outputs/f", "--trust"]) == 0


@pytest.mark.parametrize(("memory", "returned"), [("full", [0, 1, 2, 3]), ("window", [0, 1, 0, 0])])
def test_anthropics_thinking_goes_back_only_under_the_history_that_it_was_signed_with(
    sweep, serve, memory, returned
):
    def think(request):
        reply = calls(("book", {"room": 20 + len(server.requests)}))
        block = {"type": "thinking", "thinking": "Hm.", "signature": str(len(server.requests))}
        opaque = layout_of("messages", [(None, block), (reply.tool_calls[0], {})])
        return messages_codec.write_reply(Reply("", tool_calls=reply.tool_calls, opaque=opaque), "1")

    server = serve(speaking(think))
    window = ["memory.window=1"] * (memory == "window")
    sweep(*server.settings, *NATIVE, "model.api=messages", "max_turns=4", f"memory={memory}", *window)
    assert [json.dumps(body).count("signature") for body in server.requests] == returned


@pytest.mark.parametrize("api", APIS)
def test_an_agent_function_offers_tools_and_is_journaled(sweep, serve, api):
    server = serve(in_order(calls(SEARCH, WRONG), "Hm.", calls(BOOK)))
    launch = [*server.settings, "task=desk", "controller=agent", f"model.api={api}"]
    launched = sweep(*launch)
    assert (launched.endings, turns(launched, "valid")) == (["solved"], [True, False, False, True])
    assert (launched.row["calls"], launched.row["several_actions_rate"]) == ("3", "0.0")
    assert main(["replay", str(launched.folder), "--trust"]) == 0


def test_an_agent_function_cannot_run_a_call_that_was_cut_off(sweep, serve):
    server = serve(in_order(calls(("photo", ""), truncated=True), calls(BOOK)))
    assert turns(sweep(*server.settings, "task=desk", "controller=agent"), "valid") == [False, True]


def test_an_agent_function_may_offer_functions_and_definitions_of_its_own(sweep, serve):
    server = serve(in_order(calls(BOOK)))
    assert sweep(*server.settings, "task=desk", "controller=async_agent").endings == ["solved"]
    book, photo = (each["function"] for each in server.requests[0]["tools"])
    assert (book["parameters"]["properties"], photo["name"]) == ({"room": {"type": "integer"}}, "photo")


def test_an_old_episode_whose_first_call_was_dropped_replays_and_is_played_anew(sweep, serve):
    server = serve(in_order(calls(SEARCH, BOOK)))
    launched = sweep(*server.settings, "task=desk", "model.action_format=tool")
    [episode] = launched.episodes()
    first, last = episode["turns"]
    as_released = last | {name: first[name] for name in ("state", "calls", "metrics")} | {"call_number": 0}
    (run_at(launched.folder).path / "episodes.jsonl").write_text(
        json.dumps(episode | {"version": 1, "turns": [as_released]})
    )
    assert main(["replay", str(launched.folder), "--trust"]) == 0
    again = sweep(*server.settings, "task=desk", "model.action_format=tool")
    assert (again.row["turns"], len(server.requests)) == ("2", 1)

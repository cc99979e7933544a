from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.controllers.llm.decisions import read_decisions
from tidegauge.controllers.llm.parsing import holds_several_actions
from tidegauge.pipeline.cli import main
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.message import ToolCall


def read_reply(*arguments):
    [decision] = read_decisions(*arguments)
    return decision


def action(text, **reply):
    return read_reply(Reply(text, **reply), SimpleNamespace(legal_actions=lambda: ["left", "right"])).action


@pytest.mark.parametrize(
    "text",
    [
        "<action>right</action>",
        "<Action> right </ACTION>",
        "```xml\n<action>right</action>\n```",
        "<action>```\nright\n```</action>",
        "**<action>right</action>**.",
        "<action>**right**.</action>",
        "<action>`right.`</action>",
        "For example <action>left</action>. So: <action>right</action>",
        "I write <action> and then <action>right</action>",
        "maybe <action>left</action>, no.</think><action>right</action>",
        "<action>right</action><think>or <action>left</action></think>",
        "<action>right</action><THINK>or <action>left</action>",
        '```json\n{"action": "right"}\n```',
        "**Right**.",
        "The goal is east.\n**Action:** right",
    ],
)
def test_an_action_is_understood_however_it_is_dressed(text):
    assert action(text) == "right"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I would go right, or left.",
        "<action></action>",
        "<action>right",
        "<think><action>right</action>",
        "<action>right</action></think>",
        "Give up? Never.",
        '{"action": 3}',
        "[" * 100_000,
    ],
    ids=range(9),
)
def test_no_action_is_made_up(text):
    assert action(text) is None


@pytest.mark.parametrize("text", ["cd ..", "ls *", '"a" "b"', "search[3.5 in.]", '{"type": "test"}'])
def test_punctuation_that_belongs_to_an_action_stays(text):
    assert action(f"<action>{text}</action>") == text


def test_nothing_is_taken_from_reasoning_or_from_a_bare_word_that_was_cut():
    assert action("", reasoning="<action>left</action>", truncated=True) is None
    assert action("right", truncated=True) is None


def test_every_tool_call_is_a_decision():
    calls = tuple(ToolCall("act", f'{{"action": "{move}"}}') for move in ("left", "right"))
    reply = Reply("", tool_calls=calls)
    assert [each.action for each in read_decisions(reply, object())] == ["left", "right"]
    assert read_reply(reply, object(), "first").action == "left"


PIECES = st.lists(st.sampled_from(["<think>", "</think>", "<action>", "</action>", "left", "`"]) | st.text())


@settings(derandomize=True)
@given(PIECES)
def test_a_last_action_after_the_thinking_always_wins(pieces):
    assert action("".join(pieces) + "</think><action>right</action>") == "right"


@settings(derandomize=True)
@given(PIECES)
def test_memory_never_keeps_a_think_block(pieces):
    assert "hidden" not in read_reply(Reply("".join(pieces) + "<think>hidden</think>"), None).said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<thought>Perhaps <action>left</action>, or", None),
        ("[THINK]Perhaps <action>left</action>, or", None),
        ("Okay, so I could say <action>left</action>, but then", None),
        ("Not <action>left</action>.</think><action>right</action> because", "right"),
        ("<action>right</action> because", "right"),
    ],
)
def test_a_reply_that_is_cut_off_holds_an_action_only_outside_its_reasoning(text, expected):
    assert action(text, truncated=True) == expected


def test_a_closed_thought_is_neither_played_nor_remembered():
    decision = read_reply(Reply("<action>right</action><thought><action>left</action></thought>"), None)
    assert (decision.action, decision.said) == ("right", "<action>right</action>")


@pytest.mark.parametrize(
    "first", ["<action>left</action>", "Action: left", '{"action": "left"}'], ids=["tags", "lines", "json"]
)
def test_the_first_action_can_be_played_and_what_was_invented_forgotten(first):
    reply = Reply(f"{first}\nObservation: the goal.\n{first.replace('left', 'finish')}")
    decision = read_reply(reply, SimpleNamespace(legal_actions=lambda: ["left"]), "first")
    assert (decision.action, decision.said, holds_several_actions(reply)) == ("left", first, True)
    assert not holds_several_actions(Reply(f"{first}\nSo:\n{first}"))


def test_replies_that_run_ahead_are_counted_diagnosed_and_mended(sweep, serve):
    server = serve(lambda _: "<action>up</action>\nYou reach the goal.\n<action>finish</action>")
    settings = [*server.settings, "task=frozenlake", "task.limit=12", "max_turns=2"]
    launched = sweep(*settings)
    assert (set(launched.endings), float(launched.row["several_actions_rate"])) == ({"finished"}, 1)
    assert "controller.several_actions=last,first" in launched.out
    mended = sweep(*settings, "controller.several_actions=first", name="mended")
    assert {each["turns"][0]["action"] for each in mended.episodes()} == {"up"}
    assert ("several actions" in mended.out, main(["replay", str(mended.folder)])) == (False, 0)

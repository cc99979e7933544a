import asyncio
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest

from tidegauge import ContractError, Step, UserError
from tidegauge.controllers.functions.model_function import model_function
from tidegauge.tasks.common.blocking import BlockingThread
from tidegauge.tasks.custom.tool_environment import playable
from tidegauge.tasks.referee import Referee

GO = '{"type": "go"}'


def play(result, *actions, **members):
    """The ending and the steps, in a world whose one tool returns `result()`."""

    def go():
        return result()

    async def episode():
        with closing(BlockingThread()) as thread:
            referee = Referee(playable(SimpleNamespace(tools=[go], **members), thread), "self", thread)
            await referee.start(0)
            steps = [await referee.act(action) for action in actions]
            return referee.ending, steps

    return asyncio.run(episode())


def test_async_members_are_awaited():
    async def no():
        return False

    assert play(lambda: "ok", GO, "finish", solved=no, lost=no)[0] == "finished"


def test_solved_counts_though_the_tool_returns_a_step():
    assert play(lambda: Step(observation="ok", state="a"), GO, "finish", solved=True)[0] == "solved"


@pytest.mark.parametrize("verdict", [False, Step(observation="", state="")])
def test_a_judge_has_the_last_word_and_its_counts_are_kept(verdict):
    totals = {"missed": 0}

    def judge(claim, reason):
        totals["missed"] = 3
        return verdict

    ending, [step] = play(str, "finish", judge=judge, metrics=totals, solved=True)
    assert (ending, step.metrics) == ("finished", {"missed": 3})


@dataclass
class Tagged:
    tags: set[str]
    on: date


def rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("SELECT 1 AS id, 'é' AS name")


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (rows, '[{"id":1,"name":"é"}]'),
        (lambda: Tagged({*"cbad"}, date(2026, 1, 2)), '{"tags":["a","b","c","d"],"on":"2026-01-02"}'),
        (lambda: {1: np.arange(2), "n": np.int64(3)}, '{"1":[0,1],"n":3}'),
        (lambda: None, "Done."),
    ],
)
def test_a_result_is_shown_as_its_data(result, text):
    assert play(result, GO, solved=False)[1][0].text == text


def test_a_result_that_says_nothing_to_a_model_is_an_error():
    with pytest.raises(ContractError, match="cannot read <class 'object'>"):
        play(object, GO, solved=False)


def test_a_model_function_refuses_blocks_that_it_would_drop():
    async def ask():
        await model_function(None)([{"role": "user", "content": [{"type": "tool_result"}]}])

    with pytest.raises(UserError, match="tool_result"):
        asyncio.run(ask())

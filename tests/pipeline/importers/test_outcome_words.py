"""A word for an outcome means the same in every kind of file."""

from pathlib import Path

import pytest

from tests.logs import say, traj, write, write_lines
from tests.pipeline.importers.formats.test_traces import chat
from tests.tasks.record.conversation import logs
from tidegauge.pipeline.labelling.own_labels import own_labels
from tidegauge.pipeline.spec.question import SHIPPED
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.record.message import Message, ToolCall

MEANINGS = {
    "succeeded": (True, "solved"),
    "Correct": (True, "solved"),
    "WAHR": (True, "solved"),
    "1.0": (True, "solved"),
    "lost": (False, "failed"),
    "timeout": (False, "max_seconds"),
    "Timed out": (False, "max_seconds"),
    "maxSteps": (False, "max_turns"),
    "gave_up": (False, "gave_up"),
    "crashed": (None, "error"),
    "running": (None, "unknown"),
    "n/a": (None, "unknown"),
}


def steps(words):
    rows = "".join(f"t{n},1,go,wall,{word}\n" for n, word in enumerate(words))
    return [write("steps.csv", f"episode,turn,action,observation,success\n{rows}")]


def verdicts_table(words):
    for n in range(len(words)):
        traj(f"run/t{n}.traj", "ls", exit_status=None)
    rows = "".join(f"t{n},{word}\n" for n, word in enumerate(words))
    return ["run", "--verdicts", write("v.csv", f"task_id,success\n{rows}")]


def verdicts_map(words):
    return [*verdicts_table(words)[:2], write("v.json", {f"t{n}": word for n, word in enumerate(words)})]


def messages(words):
    call = say("assistant", None, tool_calls=[{"id": "a", "function": {"name": "ls", "arguments": "{}"}}])
    records = [{"id": f"t{n}", "messages": [call], "success": word} for n, word in enumerate(words)]
    return [write_lines("chats.jsonl", records)]


def traces(words):
    spans = [
        chat(f"c{n}", n, "search", more={"task": f"t{n}", "outcome": word}, trace=f"t{n}")
        for n, word in enumerate(words)
    ]
    path = write("traces.json", {"resourceSpans": [{"scopeSpans": spans}]})
    return [path, "--map", "task_id=task", "--scorer", "outcome"]


def inspect(words):
    for n, word in enumerate(words):
        call = Message("assistant", "", tool_calls=(ToolCall("ls", "{}", "a"),))
        write(f"evals/{n}.json", logs.inspect([Message("user", f"t{n}"), call], score=word))
    return ["evals"]


FILES = [steps, verdicts_table, verdicts_map, messages, traces]


@pytest.mark.parametrize("file", [*FILES, inspect])
def test_each_word_gives_one_verdict_and_one_ending(analyze, file):
    episodes = {each["task_id"]: each for each in analyze(*file([*MEANINGS])).episodes}
    read = {word: episodes[f"t{n}"] for n, word in enumerate(MEANINGS)}
    assert {word: (each["success"], each["ending"]) for word, each in read.items()} == MEANINGS
    assert read["crashed"]["error"]


@pytest.mark.parametrize("file", FILES)
def test_a_word_that_may_mean_either_is_refused(analyze, file):
    result = analyze(*file(["completed"]))
    assert result.status != 0 and "'completed'" in result.said


def test_labels_take_the_same_words(home):
    def labels(words):
        path = Path(verdicts_table(words)[-1])
        return own_labels(path, SHIPPED["request_met"], [(f"t{n}", 0) for n in range(len(words))])

    assert labels([*MEANINGS]) == {
        (f"t{n}", 0): "yes" if success else "no"
        for n, (success, _) in enumerate(MEANINGS.values())
        if success is not None
    }
    with pytest.raises(UserError, match="the label 'completed'"):
        labels(["completed"])

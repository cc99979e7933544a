"""A command's exit status wins over its words. Any other tool can fail without raising."""

import pytest

from tests.logs import say, write, write_lines
from tests.pipeline.importers.formats import test_claude_code as claude
from tests.pipeline.importers.formats import test_openhands as openhands
from tests.pipeline.importers.formats.test_harnesses import atif, step

WORDS = "ERROR: no such file"


def of_claude_code():
    lines = [claude.user("Go.")]
    for name, arguments in (("Bash", {"command": "./show"}), ("mcp__files__fetch", {})):
        result = {"type": "tool_result", "tool_use_id": name, "content": WORDS, "is_error": False}
        lines += [claude.model(claude.use(name, name, **arguments)), claude.user([result])]
    return write_lines("log.jsonl", lines)


def of_atif():
    result = {"content": WORDS, "extra": {"is_error": False}}
    return write("log.json", atif(step("Bash", {"command": "./show"}, result), step("fetch", {}, result)))


def of_openhands():
    ran = openhands.act(1, command="./show"), openhands.see(1, "run", WORDS, exit_code=0)
    return write("log.json", [*ran, openhands.act(2, "call_tool_mcp"), openhands.see(2, "mcp", WORDS)])


def of_mini_swe_agent():
    reply = say("assistant", "", extra={"actions": [{"command": "./show"}]})
    messages = [reply, say("user", WORDS, extra={"returncode": 0}), reply, say("user", WORDS)]
    return write("log.json", {"messages": messages, "trajectory_format": "mini-swe-agent-1.1"})


@pytest.mark.parametrize("log", [of_claude_code, of_atif, of_openhands, of_mini_swe_agent])
def test_the_same_words_fail_only_a_call_that_has_no_exit_status(analyze, log):
    [episode] = analyze(log()).episodes
    assert [turn["valid"] for turn in episode["turns"]] == [True, False]

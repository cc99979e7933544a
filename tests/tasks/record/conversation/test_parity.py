"""A conversation gives the same episode through the gateway as from a log of it, in any format."""

import json
from pathlib import Path
from random import Random
from uuid import UUID

import pytest

from tests.agents import plain
from tests.logs import write
from tests.outside import read, scripted
from tests.protocols import calls
from tests.recording import Agent
from tests.tasks.record.conversation import logs
from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.codecs.contract import Parameters
from tidegauge.controllers.models.contract import Request
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.message import Message, ToolCall

COMPARED = (
    "action",
    "observation",
    "valid",
    "kind",
    "effect",
    "failed",
    "check",
    "passed",
    "truncated",
    "state",
)
FORMATS = [logs.trace, logs.inspect, logs.atif]
FAILING = "FAILED test_a.py::test_add - assert 1 == 2\n1 failed in 0.0{}s"
TRACEBACK = 'Traceback (most recent call last):\n  File "test_a.py", line 1\nImportError: No module named a'
CONFTEST = (
    "ImportError while loading conftest '/app/conftest.py'.\nE   ModuleNotFoundError: No module named 'x'"
)


def bash(command, result):
    return [("bash", {"command": command}, result)]


def tool(name, result, **arguments):
    return [(name, arguments, result)]


def an_id(number):
    return str(UUID(int=Random(number).getrandbits(128)))


def messages_of(task, steps):
    """A step is a reply's calls, each with its result, or a reply in words with its answer."""
    messages = [Message("user", task)]
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            messages += [Message("assistant", step[0]), Message("user", step[1])]
            continue
        made = [
            ToolCall(name, json.dumps(given), f"c{number}-{n}") for n, (name, given, _) in enumerate(step)
        ]
        messages.append(Message("assistant", "", tool_calls=tuple(made)))
        messages += (Message("tool", each[2], call_id=call.id) for call, each in zip(made, step, strict=True))
    return [*messages, Message("assistant", "Done.")]


def written(api, messages):
    tools = [Tool("bash", "", {"type": "object"})]
    return CODECS[api].write_request(
        Request([Message("system", "Work."), *messages], 0, tools), Parameters(model="m")
    )


@pytest.fixture
def both_ways(gateway, analyze, serve, home):
    """The live episodes and the imported ones, each by its conversation's name."""

    def play(conversations, api="chat"):
        whole = {name: messages_of(name, steps) for name, steps in conversations.items()}

        def script(request):
            said = whole[request.messages[1].content][len(request.messages) - 1]
            return Reply(said.content, tool_calls=said.tool_calls)

        def agent():
            for name, messages in whole.items():
                for place in (n for n, each in enumerate(messages) if each.role == "assistant"):
                    url = f"{Agent.url}/e/{name}/v1/{CODECS[api].ROUTE}"
                    plain.post(url, written(api, messages[:place]), "token")

        live = gateway(serve(scripted(script)), agent, f"model.api={api}")
        bodies = {name: written(api, messages) for name, messages in whole.items()}
        lines = [
            json.dumps({"task_id": n, "messages": b.get("messages") or b["input"]}) for n, b in bodies.items()
        ]
        (home / "log.jsonl").write_text("\n".join(lines))
        imported = analyze("log.jsonl")
        live_turns, imported_turns = (
            {each["task_id"]: turns_of(each) for each in episodes}
            for episodes in (live.episodes(), imported.episodes)
        )
        assert live_turns == imported_turns
        for name in ("loop_ratio", "repeat_ratio", "turns"):
            assert live.row[name] == imported.rows[0][name]
        for log in FORMATS if api == "chat" else ():
            for name, messages in whole.items():
                write(f"{log.__name__}/{name}.json", log(messages))
            episodes = analyze(log.__name__, out=f"of_{log.__name__}").episodes
            found = {Path(each["log"]["file"]).stem: each["turns"] for each in episodes}
            assert compared(found) == compared(live_turns), log.__name__
        return live.row, live_turns

    return play


def compared(conversations):
    return {key: [[*map(turn.get, COMPARED)] for turn in turns] for key, turns in conversations.items()}


def turns_of(episode):
    return [{name: turn.get(name) for name in COMPARED} for turn in episode["turns"]]


@pytest.mark.parametrize(
    "steps",
    [
        [
            step
            for n in range(6)
            for step in (tool("edit", "", path="a.py", content=str(n)), bash("pytest", FAILING.format(n)))
        ],
        [tool("next_job", an_id(n)) for n in range(10)],
        [tool("next_job", json.dumps({"job": an_id(n), "state": "new"})) for n in range(10)],
        [tool("probe", f"p99 = {n}.50 ms") for n in range(10)],
        [bash("python bench.py", f"Finished in 1.{n}2s") for n in range(10)],
    ],
    ids=["six edits", "ten ids", "ten ids in JSON", "ten timings", "ten benchmarks"],
)
def test_different_results_are_no_loop(both_ways, steps):
    row, _ = both_ways({"a": steps})
    assert (float(row["loop_ratio"]), float(row["repeat_ratio"])) == (0, 0)


@pytest.mark.parametrize(
    "step",
    [
        lambda n: tool("pay", f"Error: declined ({an_id(n)})"),
        lambda n: tool("search", f"No results (request id: {an_id(n)}, took {n}1 ms)"),
        lambda n: bash("pytest", FAILING.format(n)),
        lambda n: bash("ls", f"a.py\n\n<system-reminder>{n} tasks are open.</system-reminder>"),
    ],
    ids=["an error's id", "a request's id", "a test run's time", "a reminder"],
)
def test_one_result_with_other_ids_and_times_is_a_loop(both_ways, step):
    row, _ = both_ways({"a": [*map(step, range(10))]})
    assert float(row["loop_ratio"]) == pytest.approx(8 / 11)


@pytest.mark.parametrize("api", CODECS)
def test_failures_and_test_runs_are_told_alike(both_ways, api):
    expected = {
        "rate": (tool("status", "Error rate: 0.2%"), False, None),
        "missing": (tool("read_file", "ERROR: no such file", path="a"), True, None),
        "in-json": (tool("lookup", '{"error": "no such order"}'), True, None),
        "no-error": (tool("lookup", '{"error": null}'), False, None),
        "quoted": (bash("grep ERROR app.log", "ERROR: disk full"), False, None),
        "traceback": (bash("python -m pytest", f"collecting\n{TRACEBACK}"), True, "test"),
        "conftest": (bash("pytest -q", CONFTEST), True, "test"),
        "django": (bash("python -m django test", TRACEBACK), True, "test"),
        "database": (bash("createdb test", ""), False, "tool"),
        "build": (bash("python setup.py build_ext", "running build_ext"), False, "code"),
    }
    _, turns = both_ways({name: [step] for name, (step, _, _) in expected.items()}, api)
    found = {name: (bool(own[0]["failed"]), own[0]["check"]) for name, own in turns.items()}
    assert found == {name: (failed, check) for name, (_, failed, check) in expected.items()}


@pytest.mark.parametrize(("seed", "api"), [*enumerate(CODECS)])
def test_any_conversation_comes_out_alike(both_ways, seed, api):
    random = Random(seed)
    results = [
        "",
        "ok",
        "Error: no",
        "Exit code 1\nno",
        "Exit code 0\n2 passed in 0.1s",
        TRACEBACK,
        an_id(1),
        an_id(2),
    ]
    actions = [
        *(
            ("bash", {"command": each})
            for each in ("ls", "pytest", "python a.py", "echo 1 > a.py", "sed -i s/1/2/ a.py")
        ),
        ("edit", {"path": "a.py", "content": "x"}),
        ("think", {"thought": "Hm."}),
        ("lookup", {"n": 1}),
    ]
    replies = ["Which one?", "<think>So.</think>Action: look", "<action>north</action>"]

    def step():
        if random.random() < 0.2:
            return random.choice(replies), random.choice(results[1:])
        return [(*random.choice(actions), random.choice(results)) for _ in range(random.choice([1, 1, 1, 3]))]

    _, turns = both_ways({f"t{n}": [step() for _ in range(random.randrange(12))] for n in range(25)}, api)
    assert len(turns) == 25


@pytest.mark.parametrize("reason", ["length", "model_length", "MAX_TOKENS", "max_output_tokens", "stop"])
def test_a_reply_is_cut_off_in_any_providers_words(gateway, analyze, serve, home, reason):
    said = {"role": "assistant", "content": "It is"}
    server = serve(lambda _: {"choices": [{"finish_reason": reason, "message": said}]})
    live = gateway(server, lambda: Agent().step())
    (home / "log.json").write_text(json.dumps([*Agent().messages, said | {"finish_reason": reason}]))
    messages = [Message("user", "Count."), Message("assistant", "It is")]
    files = [write(f"{log.__name__}.json", log(messages, reason)) for log in FORMATS]
    rates = {row["truncation_rate"] for row in (live.row, *analyze("log.json", *files).rows)}
    assert rates == {"0.0" if reason == "stop" else "1.0"}


@pytest.mark.parametrize("path", ["", "/e/trip"])
@pytest.mark.parametrize("keeps_history", [True, False])
def test_the_agent_that_is_handed_the_conversation_takes_turns(gateway, serve, path, keeps_history):
    def script(body):
        is_clerk = read(body).messages[0].content == "You confirm."
        return scripted(lambda _: "Booked." if is_clerk else calls(("transfer_to_clerk", {})))(body)

    def play():
        planner = Agent("Book it.", path)
        reply = planner.ask(
            planner.messages, tools=[{"type": "function", "function": {"name": "transfer_to_clerk"}}]
        )
        history = [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "{}"}]
        planner.ask(
            [{"role": "system", "content": "You confirm."}, *planner.messages, *history * keeps_history]
        )

    [episode] = gateway(serve(script), play).episodes()
    assert [turn["action"] for turn in episode["turns"]] == ["transfer_to_clerk()", "Booked."]

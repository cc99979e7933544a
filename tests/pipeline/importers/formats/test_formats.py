"""Each reader on small model-written logs, and on real ones where those are at hand."""

import copy
import gzip
import json
import struct
import zipfile
import zlib
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sweeps import SHARED
from tidegauge.pipeline.importers.contract import Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.pipeline.importers.formats import (
    atif,
    inspect,
    messages,
    mini_swe_agent,
    openhands,
    react,
    swe_agent,
    tau2_bench,
    tau_bench,
)
from tidegauge.pipeline.importers.formats.inspect import archive
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.record.conversation.actions import call
from tidegauge.tasks.record.episode import Usage

READERS = [swe_agent, mini_swe_agent, atif, openhands, inspect, tau_bench, tau2_bench, messages, react]
DATA = SHARED / "logs"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), newline="")
    return path


def readers_of(log):
    return [reader for reader in READERS if reader.recognises(log, Options())]


def read(path, root=None):
    log = LogFile(path, root or path.parent)
    (reader,) = readers_of(log)
    return episodes_in(reader.read(log, Options()))


def episodes_in(found):
    return [each for each in found if isinstance(each, Trajectory)]


@pytest.fixture
def one(tmp_path):
    def only_episode(content, name="log.json"):
        (episode,) = read(write(tmp_path / name, content), tmp_path)
        return episode

    return only_episode


def pairs(episode):
    return [(move.action, move.observation) for move in episode.moves]


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def calling(*calls):
    made = [{"id": id, "function": {"name": name, "arguments": text}} for id, name, text in calls]
    return say("assistant", None, tool_calls=made)


def swe(status="submitted", last="submit"):
    return {
        "environment": "main",
        "trajectory": [
            {"action": "ls\n", "observation": "a.py", "thought": "Look.", "execution_time": 0.5},
            {"action": "submit", "observation": "Review it."},
            {"action": last, "observation": "diff"},
        ],
        "history": [
            say("user", "demo", is_demo=True),
            say("assistant", "x", is_demo=True),
            say("user", "Fix"),
        ],
        "info": {
            "exit_status": status,
            "model_stats": {"total_cost": 9, "instance_cost": 1.5, "api_calls": 3},
        },
    }


def mini(status="Submitted", cost=1):
    actions = [{"command": "ls", "tool_call_id": "a"}, {"command": "pwd", "tool_call_id": "b"}]
    return {
        "trajectory_format": "mini-swe-agent-1.1",
        "instance_id": "a__b-1",
        "info": {
            "exit_status": status,
            "model_stats": {"instance_cost": cost},
            "config": {"agent": {"cost_limit": 3}},
        },
        "messages": [
            say("user", "Fix"),
            say("assistant", "Look.", extra={"actions": actions}),
            say("tool", "/app", tool_call_id="b"),
            say("tool", "a.py", tool_call_id="a"),
            say("exit", "diff"),
        ],
    }


def keys(text, **more):
    calls = [{"function_name": "bash_command", "arguments": {"keystrokes": text, "duration": 1}}]
    return {"source": "agent", "tool_calls": calls, "observation": {"results": [{"content": "$"}]}, **more}


def trajectory(*steps, **more):
    return {"schema_version": "ATIF-v1.6", "agent": {"model_name": "m"}, "steps": list(steps), **more}


EVENTS = [
    {"id": 0, "source": "agent", "action": "system", "args": {"content": "You are"}},
    {"id": 1, "source": "user", "action": "message", "args": {"content": "Fix"}},
    {
        "id": 2,
        "source": "agent",
        "action": "run",
        "args": {"command": "ls", "thought": "Look."},
        "llm_metrics": {"accumulated_cost": 1},
    },
    {"id": 3, "source": "agent", "observation": "null", "cause": 2, "content": ""},
    {"id": 4, "source": "agent", "observation": "run", "cause": 2, "content": "a.py"},
    {"id": 5, "source": "agent", "observation": "error", "content": "Bad call"},
    {
        "id": 6,
        "source": "agent",
        "action": "finish",
        "args": {"task_completed": "true"},
        "llm_metrics": {"accumulated_cost": 2},
    },
]
SAMPLE = {
    "id": 7,
    "epoch": 2,
    "messages": [
        say("user", [{"type": "text", "text": "Go"}]),
        say("assistant", "", tool_calls=[{"id": "a", "function": "bash", "arguments": {"cmd": "ls"}}]),
        say("tool", "", tool_call_id="a", error={"message": "Timed out"}),
    ],
    "scores": {"match": {"value": "I"}, "other": {"value": "C"}},
    "limit": {"type": "token"},
    "model_usage": {"m": {"total_tokens": 30, "output_tokens": 10}, "grader": {"total_tokens": 99}},
}
INSPECT = {"version": 2, "status": "success", "eval": {"task": "ctf", "model": "m"}, "samples": [SAMPLE]}
TAU = {
    "task_id": 3,
    "trial": 1,
    "reward": 0.0,
    "info": {"reward_info": None, "user_cost": 1},
    "traj": [
        say("system", "# Retail agent policy"),
        say("user", "Hi"),
        calling(("a", "think", '{"thought": "Hm"}')),
        say("tool", "", tool_call_id="a"),
        calling(("a", "find", "{}")),
        say("tool", "Found", tool_call_id="a"),
        say("assistant", "Action: none needed"),
        say("user", "Oh"),
    ],
}
TAU2 = {
    "info": {"agent_info": {"llm": "m"}, "environment_info": {"domain_name": "telecom"}},
    "simulations": [
        {
            "task_id": "t",
            "termination_reason": "max_steps",
            "reward_info": {"reward": 0.9999999},
            "messages": [
                say("assistant", "Hi! How can I help you today?"),
                say("user", "No signal"),
                say("assistant", "Reboot"),
                say("user", None, tool_calls=[{"id": "u", "name": "reboot", "requestor": "user"}]),
                say("tool", "Rebooted", id="u", requestor="user"),
                say("user", "Done"),
                say("assistant", None, tool_calls=[{"id": "a", "name": "x"}, {"id": "b", "name": "y"}]),
                say("tool", "Y", id="b", requestor="assistant"),
                say("tool", "X", id="a", requestor="assistant"),
            ],
        }
    ],
}
ANTHROPIC = [
    say("user", "Go"),
    say(
        "assistant",
        [
            {"type": "text", "text": "Look."},
            {"type": "tool_use", "id": "a", "name": "ls", "input": {"b": 1, "a": 2}},
        ],
    ),
    say("user", [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "x"}]}]),
]
OPENAI = [say("user", "Go"), calling(("z", "ls", '{"a":2,"b":1}')), say("tool", "x", tool_call_id="z")]
LOGS = [
    (swe_agent, swe()),
    (mini_swe_agent, mini()),
    (atif, trajectory(keys("ls"))),
    (openhands, EVENTS),
    (openhands, {"instance_id": "a", "instruction": "Fix", "history": EVENTS}),
    (inspect, INSPECT),
    (tau_bench, [TAU]),
    (tau2_bench, TAU2),
    (messages, ANTHROPIC),
    (messages, {"id": 1, "resolved": True, "messages": OPENAI}),
]


def test_swe_agent_leaves_out_demonstrations_and_finishes_once(one):
    episode = one(swe(), "a__b-1.traj")
    assert (episode.task_id, episode.opening, episode.success, episode.stop) == (
        "a__b-1",
        "Fix",
        None,
        "finished",
    )
    assert [move.kind for move in episode.moves] == ["ls", "submit", "finish"]
    assert (episode.moves[0].action, episode.moves[0].said, episode.moves[0].seconds) == ("ls", "Look.", 0.5)
    assert episode.usage == Usage(3, None, None, 1.5)


@pytest.mark.parametrize(
    ("status", "last", "stop"),
    [
        ("submitted (exit_cost)", "exit_cost", "max_cost"),
        ("exit_context", "", "context_overflow"),
        ("exit_api", "exit_api", "error"),
    ],
)
def test_swe_agent_does_not_count_the_closing_step_of_the_harness(one, status, last, stop):
    episode = one(swe(status, last))
    assert (len(episode.moves), episode.stop) == (2, stop)


def test_mini_pairs_parallel_calls_by_id(one):
    assert pairs(one(mini())) == [("ls", "a.py"), ("pwd", "/app")]


@pytest.mark.parametrize(
    ("status", "cost", "stop"),
    [("LimitsExceeded", 1, "max_turns"), ("LimitsExceeded", 3.1, "max_cost"), ("Timeout", 1, "error")],
)
def test_mini_tells_its_limits_apart(one, status, cost, stop):
    assert one(mini(status, cost)).stop == stop


def test_mini_runs_only_replies_with_one_block(one):
    submit, ls = "```bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```", "```bash\nls\n```"
    episode = one(
        [
            say("user", submit),
            say("assistant", ls + ls),
            say("user", "EXACTLY ONE"),
            say("assistant", ls),
            say("user", "a.py"),
            say("assistant", submit),
            say("user", "diff"),
        ]
    )
    assert [(move.kind, move.observation) for move in episode.moves] == [
        (None, "EXACTLY ONE"),
        ("ls", "a.py"),
        ("finish", ""),
    ]


def test_atif_joins_continuations_and_leaves_out_subagents(tmp_path):
    delegated = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "helper.json"}]}]}
    steps = keys("ls"), {"source": "system", "observation": delegated}
    write(tmp_path / "main.json", trajectory(*steps, continued_trajectory_ref="more.json"))
    write(tmp_path / "more.json", trajectory(keys("ls", is_copied_context=True), keys("pwd")))
    write(tmp_path / "helper.json", trajectory(keys("id")))
    (episode,) = [episode for path in tmp_path.iterdir() for episode in read(path)]
    assert pairs(episode) == [(f'bash_command({{"keystrokes": "{text}"}})', "$") for text in ("ls", "pwd")]


@pytest.mark.parametrize(
    ("name", "cause"), [("b.json", "circle"), ("../out.json", "outside"), ("no", "missing")]
)
def test_atif_names_a_continuation_that_cannot_be_followed(tmp_path, name, cause):
    write(tmp_path / "out.json", trajectory(keys("ls")))
    write(tmp_path / "in/b.json", trajectory(continued_trajectory_ref="a.json"))
    with pytest.raises(Unreadable, match=cause):
        read(write(tmp_path / "in/a.json", trajectory(continued_trajectory_ref=name)))


def test_atif_gives_words_without_a_call_to_the_next_action(one):
    (move,) = one(trajectory({"source": "agent", "message": "Look."}, keys("ls"))).moves
    assert move.said == "Look."


def test_openhands_pairs_by_cause_and_takes_the_last_running_total(one):
    episode = one(EVENTS)
    assert pairs(episode)[0] == ("ls", "a.py")
    assert (len(episode.moves), episode.stop, episode.success, episode.usage.cost_usd) == (
        2,
        "finished",
        None,
        2,
    )


def test_openhands_names_the_line_of_the_wrong_shape(tmp_path):
    good = {"instance_id": "a", "instruction": "Fix", "history": EVENTS}
    with pytest.raises(Unreadable, match="line 2: `history`"):
        read(write(tmp_path / "output.jsonl", f"{json.dumps(good)}\n{json.dumps(good | {'history': 3})}\n"))


def test_inspect_reads_the_first_score_and_the_agents_own_tokens(one):
    episode = one(INSPECT)
    assert (episode.task_id, episode.repeat, episode.success, episode.stop) == (
        "ctf/7",
        1,
        False,
        "max_tokens",
    )
    assert (pairs(episode), episode.usage) == ([('bash({"cmd": "ls"})', "Timed out")], Usage(1, 20, 10, None))


def write_eval(path, zstd, declared_size=None):
    content = json.dumps(SAMPLE).encode()
    frames = zstandard.compress(content[:50]) + zstandard.compress(content[50:])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED) as file:
        file.writestr("header.json", json.dumps({"eval": INSPECT["eval"]}))
        file.writestr("samples/7_epoch_2.json", frames if zstd else content)
    if zstd:
        # `zipfile` cannot write method 93, so the stored frames are relabelled in the directory.
        data = bytearray(path.read_bytes())
        entry = data.rindex(b"PK\x01\x02")
        struct.pack_into("<H", data, entry + 10, 93)
        struct.pack_into(
            "<III", data, entry + 16, zlib.crc32(content), len(frames), declared_size or len(content)
        )
        path.write_bytes(data)
    return path


@pytest.mark.parametrize("zstd", [False, True])
def test_inspect_reads_either_compression_within_a_limit(one, tmp_path, monkeypatch, zstd):
    path = write_eval(tmp_path / "run.eval", zstd)
    (tmp_path / "run.eval.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert read(path) == read(tmp_path / "run.eval.gz") == [one(INSPECT)]
    monkeypatch.setattr(archive, "MOST_BYTES", 100)
    with pytest.raises(Unreadable, match="limit of 100 bytes"):
        read(path)


def test_inspect_unpacks_no_more_than_is_declared(tmp_path):
    with pytest.raises(Unreadable, match="damaged"):
        read(write_eval(tmp_path / "run.eval", zstd=True, declared_size=10))


def test_tau_bench_pairs_calls_that_share_an_id(one):
    episode = one([TAU])
    assert pairs(episode)[1:] == [("find()", "Found"), ("Action: none needed", "Oh")]
    assert [move.kind for move in episode.moves] == ["think", "find", "reply"]
    assert (episode.task_id, episode.success, episode.stop) == ("retail/3", False, "max_turns")
    assert episode.usage == Usage(3, None, None, None)


def test_tau2_bench_leaves_out_the_greeting_and_the_customers_calls(one):
    episode = one(TAU2)
    assert pairs(episode) == [("Reboot", "Done"), ("x()", "X"), ("y()", "Y")]
    assert (episode.task_id, episode.opening, episode.success) == ("telecom/t", "No signal", True)


def test_both_kinds_of_message_list_spell_a_call_alike(one):
    lines = "\n".join(map(json.dumps, OPENAI))
    assert pairs(one(ANTHROPIC)) == pairs(one(OPENAI)) == pairs(one(lines)) == [('ls({"a": 2, "b": 1})', "x")]


def test_message_lists_one_a_line_keep_their_ids_and_verdicts(tmp_path):
    records = [{"instance_id": "a", "resolved": "False", "messages": OPENAI}, ANTHROPIC]
    for order, expected in ((1, [("a", False), ("all/2", None)]), (-1, [("all/1", None), ("a", False)])):
        episodes = read(write(tmp_path / "all.jsonl", "\n".join(map(json.dumps, records[::order]))))
        assert [(episode.task_id, episode.success) for episode in episodes] == expected


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Thought: hm\nAction: go north", "go north"),
        ("Hm <action>go north</action>", "go north"),
        ("Hm\n<function=bash>\n<parameter=command>ls</parameter>\n</function>", 'bash({"command": "ls"})'),
        ("go north", "go north"),
    ],
)
def test_a_text_turn_is_its_action_without_the_reasoning(one, text, action):
    assert pairs(one([say("user", "Go"), say("assistant", text), say("user", "Wall")])) == [(action, "Wall")]


def test_webshop_output_is_scored_unless_it_is_cut_off(tmp_path):
    def episode(number, end):
        reset = f"{'-' * 17}\n{number}\nAction: reset\nObservation: Hat\n"
        return f"{reset}\nAction: click[Buy]\nObservation: {end}\n"

    tally = f"\n1 0.5 0.5 0.0\n{'-' * 13}\n"
    score = "Your score (min 0.0, max 1.0): "
    ends = [score + "1.0" + tally, score + "0.5" + tally, "Invalid action!" + tally, "Page"]
    text = "\ufeff" + "".join(episode(*pair) for pair in enumerate(ends)).replace("\n", "\r\n")
    episodes = read(write(tmp_path / "shop.log", text))
    assert [episode.success for episode in episodes] == [True, False, False, None]
    assert pairs(episodes[2]) == [("click[Buy]", "Invalid action!")]
    assert not episodes[2].moves[0].valid


@pytest.mark.parametrize(("a", "b", "question"), [(" 1", " 2", ""), ("", "", "Question: Who?\n")])
def test_plain_transcripts_are_split_into_episodes(tmp_path, a, b, question):
    text = f"{question}Thought{a}: Hm\nAction{a}: Search[x]\nObservation{a}: p\nq\nAction{b}: Finish[y]\n"
    first, second = read(write(tmp_path / "qa.txt", text * 2))
    assert pairs(first) == pairs(second) == [("Search[x]", "p\nq"), ("Finish[y]", "")]
    assert (first.moves[0].said, first.stop, first.success) == ("Hm", "finished", None)


@pytest.mark.parametrize(("name", "top"), [("README", ""), ("guide.md", ""), ("notes.txt", "# Use\n```\n")])
def test_a_document_that_quotes_a_transcript_is_no_log(tmp_path, name, top):
    path = write(tmp_path / name, f"{top}Thought: Hm\nAction: look\nObservation: A room\n")
    assert readers_of(LogFile(path, tmp_path)) == []


@pytest.mark.parametrize(("reader", "content"), LOGS)
def test_a_gzipped_log_reads_the_same_and_a_cut_one_is_unreadable(tmp_path, reader, content):
    path = write(tmp_path / "log.json", content)
    (tmp_path / "log.json.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert readers_of(LogFile(path, tmp_path)) == [reader]
    assert read(tmp_path / "log.json.gz") == read(path)
    cut = LogFile(write(path, path.read_text()[:-5]), tmp_path)
    with pytest.raises(Unreadable, match="not valid JSON"):
        list(readers_of(cut)[0].read(cut, Options()))


def places(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(("reader", "content"), LOGS)
def test_a_value_of_the_wrong_type_anywhere_is_read_or_named(tmp_path, reader, content):
    content, refused = copy.deepcopy(content), 0
    for holder, key in places(content):
        right = holder[key]
        for holder[key] in (None, 3, "x", [[1]], {"x": 1}):
            log = LogFile(write(tmp_path / "log.json", content), tmp_path)
            readers_of(log)
            refused += 1
            with suppress(Unreadable):
                [to_episode(trajectory, 0) for trajectory in episodes_in(reader.read(log, Options()))]
                refused -= 1
        holder[key] = right
    assert refused


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.text(), st.integers() | st.text()))
def test_a_call_is_spelled_the_same_however_its_arguments_came(arguments):
    assert call("f", arguments) == call("f", json.dumps(dict(reversed(arguments.items())), indent=2))


def real_logs():
    if not DATA.is_dir():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason="the real logs are not at hand"))]
    entries = json.loads((DATA / "expected.json").read_text())["entries"]
    ours = {name: entry for name, entry in entries.items() if entry["format"] not in ("osworld", "alfworld")}
    return [pytest.param(DATA / name, entry, id=name) for name, entry in ours.items()]


@pytest.mark.parametrize(("path", "expected"), real_logs())
def test_real_logs_give_their_known_counts(path, expected):
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    episodes = [episode for file in files if readers_of(LogFile(file, DATA)) for episode in read(file, DATA)]
    moves = [move for episode in episodes for move in episode.moves]
    # The known counts leave out rejected replies, except in ATIF.
    kinds = [move.kind for move in moves if not move.unreadable or expected["format"] == "atif"]
    # They also leave out this log's `finish`, which is written as text and has no result.
    actions = expected["actions"] + (path.name == "openhands_text")
    assert (len(episodes), len(kinds)) == (expected["episodes"], actions)
    assert kinds.count("think") == expected.get("think_actions", 0)
    verdicts = [episode.success for episode in episodes if episode.success is not None]
    # SWE-bench keeps its verdicts in files of their own, which no reader opens.
    elsewhere = expected["format"].endswith("swe_agent")
    assert (sum(verdicts) if verdicts else None) == (None if elsewhere else expected["successes"])

"""`tidegauge gateway` in this process. A copy of its folder is what a kill at that moment would leave."""

import errno
import os
import shutil
from pathlib import Path
from random import Random

import msgspec
import pytest

from tests.outside import counting, in_steps, wait_until
from tests.pipeline.test_masking import leaks
from tests.recording import Agent
from tests.sweeps import Launched
from tidegauge.pipeline.cli import main
from tidegauge.tasks.record.episode import Episode
from tidegauge.tasks.record.transcript import prompts


def reported(folder="g", *options):
    return Launched(main(["report", folder, "--no-mlflow", *options]), "", "", Path(folder))


def sizes(launched, row=None):
    episodes = launched.episodes(row)
    return [
        (each["task_id"], each["repeat"], len(each["turns"]), each["usage"]["calls"]) for each in episodes
    ]


def essence(episode):
    """All but times, and how its prompts are spelt."""
    record = msgspec.convert(episode, Episode)
    turns = [
        (each.state, each.action, each.observation, each.effect, len(each.calls)) for each in record.turns
    ]
    shown = [[(each.role, each.content) for each in prompt] for prompt in prompts(record)]
    return record.task_id, record.repeat, record.ending, record.opening, record.usage, turns, shown


def test_a_report_after_a_kill_has_what_a_stop_would_have_stored(gateway, serve):
    def play():
        Agent(path="/e/finished").step(3)
        Agent(path="/e/unfinished").step(2)
        Agent(path="/e/finished").step(1)
        shutil.copytree("g", "copy")

    stopped = gateway(serve(counting(2)), play)
    assert reported("copy", "--out=joined").status == 0
    recovered = Launched(0, "", "", Path("joined"))
    assert sizes(recovered) == [("finished", 0, 3, 3), ("finished", 1, 1, 1), ("unfinished", 0, 2, 2)]
    assert [*map(essence, recovered.episodes())] == [*map(essence, stopped.episodes())]
    assert (recovered.row["max_turns"], float(recovered.row["cost_usd"])) == ("3", pytest.approx(0.6))


def test_commands_that_only_read_see_the_conversations_of_a_killed_gateway(gateway, serve):
    gateway(serve(counting(2)), lambda: Agent().step(2), killed=True)
    assert main(["export", "g", "--format=table", "--out=steps.jsonl"]) == 0
    assert len(Path("steps.jsonl").read_text().splitlines()) == 2


def test_a_conversation_is_one_episode_whatever_kills_and_stops_it_outlives(gateway, serve):
    server = serve(
        in_steps([("lookup", {"n": 1}), ("lookup", {"n": 2})], *[[("lookup", {"n": 3})]] * 3, "done")
    )
    settings = "memory=mask", "memory.window=1", "memory.every=1"
    [whole] = gateway(server, lambda: Agent().step(5), *settings).episodes()
    shutil.rmtree("g")
    agent = Agent()
    for killed in (True, True, False, True):
        gateway(server, agent.step, *settings, killed=killed)
    [resumed] = gateway(server, agent.step, *settings).episodes()
    assert essence(resumed) == essence(whole) and len(resumed["turns"]) == 6 and len(server.requests) == 10


def test_repeats_are_numbered_on_and_sampled_anew_and_each_goes_on_as_itself(gateway, serve):
    server, agents = serve(counting(3)), [Agent(path="/e/a") for _ in range(3)]
    gateway(server, lambda: [each.step(2) for each in agents[:2]], killed=True)
    gateway(server, lambda: (agents[2].step(), agents[0].step(2)), killed=True)
    assert sizes(reported()) == [("a", 0, 4, 4), ("a", 1, 2, 2), ("a", 2, 1, 1)] and len(server.requests) == 7


def test_a_start_with_other_settings_stores_the_run_that_was_killed(gateway, serve):
    server = serve(counting(2))
    gateway(server, lambda: Agent(path="/e/a").step(3), killed=True)
    stopped = gateway(server, lambda: Agent(path="/e/b").step(), "memory=none")
    assert [sizes(stopped, row) for row in stopped.rows] == [[("a", 0, 3, 3)], [("b", 0, 1, 1)]]


@pytest.mark.parametrize(("steps", "lines_lost"), [(1, 1), (2, 1), (2, 0)])
def test_a_reply_that_never_arrived_is_counted_and_is_not_paid_for_again(gateway, serve, steps, lines_lost):
    server, agent = serve(counting(2)), Agent(path="/e/a")
    gateway(server, lambda: agent.step(steps), killed=True)
    del agent.messages[-2:]
    [log] = Path("g").glob("runs/*/conversations/*")
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[: len(lines) - lines_lost]) + b'{"number":')
    assert sizes(reported()) == [("a", 0, steps - lines_lost, steps)]
    assert sizes(gateway(server, lambda: agent.step(4 - steps))) == [("a", 0, 3, 3)]
    assert len(server.requests) == 3


def test_a_log_that_is_cut_at_any_byte_still_counts_every_paid_call(gateway, serve):
    gateway(serve(counting(3)), lambda: Agent().step(4), killed=True)
    [log] = Path("g").glob("runs/*/conversations/*")
    content = log.read_bytes()
    for cut in Random(0).sample(range(content.index(b"\n"), len(content)), 6):
        log.write_bytes(content[:cut])
        row = reported(str(shutil.copytree("g", f"cut-{cut}"))).row
        assert (row["calls"], row["prompt_tokens"], float(row["cost_usd"])) == (
            "4",
            "400",
            pytest.approx(0.4),
        )


def test_a_log_grows_with_the_turns_and_holds_no_key(gateway, serve, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-0123456789abcdefghijklmn")
    gateway(serve(counting(99)), lambda: (Agent(f"Use {key}.").step(20), Agent().step(40)), killed=True)
    short, long = (each.read_text() for each in sorted(Path("g").glob("runs/*/conversations/*")))
    assert len(long) < 2.2 * len(short) and key not in short


def test_a_conversation_goes_on_after_a_silence_with_the_budget_that_it_had(gateway, serve):
    def play():
        agent = Agent(path="/e/a").step(2)
        wait_until(lambda: any(Path("g").glob("runs/*/conversations/*.jsonl")))
        told.extend([agent.step().refusal(), agent.refusal()])

    told = []
    stopped = gateway(serve(counting(9)), play, "step_timeout=0.1", "max_cost=0.25")
    assert told == ["tidegauge has ended this episode. Its budget is spent: max_cost is 0.25."] * 2
    assert sizes(stopped) == [("a", 0, 3, 3)] and stopped.episodes()[0]["ending"] == "max_cost"


def test_an_agent_that_builds_each_prompt_anew_goes_on_under_its_name(gateway, serve):
    def play(*steps):
        return lambda: [Agent(path="/e/a").ask([{"role": "user", "content": f"Step {n}."}]) for n in steps]

    server = serve(lambda _: "Next.")
    gateway(server, play(1, 2), killed=True)
    assert sizes(gateway(server, play(3, 1))) == [("a", 0, 3, 3), ("a", 1, 1, 1)]


def test_prompts_that_differ_in_a_duration_are_two_tasks(gateway, serve):
    asked = ["p99 is 12.50 ms", "p99 is 950.25 ms", "p99 is 12.50 ms"]
    stopped = gateway(serve(counting(0)), lambda: [Agent(each).step() for each in asked])
    assert [repeat for _, repeat, *_ in sizes(stopped)] == [0, 1, 0]


def test_an_agent_is_told_of_the_error_that_ended_its_episode(gateway, serve):
    Path("broken.py").write_text(
        "class Memory:\n    applies_to_requests = True\n"
        "    def recall(self, scene):\n        return 1 / (1 - len(scene.history)) and []"
    )
    told = []
    gateway(
        serve(counting(9)), lambda: told.append(Agent().step().refusal()), "memory._target_=broken.Memory"
    )
    assert told[0].endswith("It ended in an error: ZeroDivisionError: division by zero")


def fill_the_disk(monkeypatch, name):
    """For the files whose path has this in it."""

    def failing(write):
        def attempt(descriptor, *arguments):
            if name in str(Path(f"/proc/self/fd/{descriptor}").readlink()):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(descriptor, *arguments)

        return attempt

    for write in ("write", "pwrite"):
        monkeypatch.setattr(os, write, failing(getattr(os, write)))


@pytest.mark.parametrize(("name", "paid"), [("/journal/", 2), ("/conversations/", 1), ("/spent", 2)])
def test_no_call_leaves_once_the_disk_is_full(gateway, serve, monkeypatch, name, paid):
    def play():
        agent = Agent(path="/e/a").step()
        fill_the_disk(monkeypatch, name)
        told.extend([agent.step(paid - 1).refusal(), agent.refusal(), Agent("Another.").refusal()])

    server, told = serve(counting(9)), []
    stopped = gateway(server, play, "max_sweep_cost=5")
    assert all(name in each and each.endswith("No space left on device.") for each in told)
    assert (stopped.status, len(server.requests), stopped.row["calls"]) == (3, paid, str(paid))
    assert "No space left" in stopped.out and "No space left" in " ".join(stopped.err.split())


def test_an_episode_that_cannot_be_stored_stops_the_calls_and_is_stored_later(gateway, serve, monkeypatch):
    def play():
        fill_the_disk(patch, "/parts/")
        Agent().step(2).refusal()
        told.append(Agent().refusal())

    server, told = serve(counting(9)), []
    with monkeypatch.context() as patch:
        assert gateway(server, play, "max_turns=2").status == 3
    assert "No space left" in told[0] and reported().row["calls"] == str(len(server.requests)) == "2"


@pytest.mark.parametrize("removed", ["g", "g/runs"])
def test_no_call_leaves_once_its_folder_is_removed(gateway, serve, removed):
    def play():
        agent = Agent(path="/e/a").step(2)
        shutil.rmtree(removed)
        told.extend([agent.refusal(), Agent("Another.").refusal()])

    server, told = serve(counting(9)), []
    stopped = gateway(server, play)
    assert all("No such file" in each for each in told)
    assert (stopped.status, len(server.requests), sizes(stopped)) == (3, 2, [("a", 0, 2, 2)])


def test_no_call_is_paid_for_where_the_journal_cannot_be_made(gateway, serve):
    def play():
        Path("g/journal").touch()
        told.extend(Agent().refusal() for _ in range(2))

    server, told = serve(counting(9)), []
    assert gateway(server, play).status == 3 and not server.requests
    assert all(each.startswith("Cannot write") for each in told)


def test_keys_reach_the_agent_and_stay_apart_in_a_record_that_holds_none(gateway, serve):
    first, second = (f"ghp_{letter}{'a1B2c3D4e5' * 4}" for letter in "xy")
    server = serve(in_steps(*([("lookup", {"n": key})] for key in (first, second, first)), "done"))
    stopped = gateway(server, lambda: Agent().step(4))
    actions = [turn["action"] for turn in stopped.episodes()[0]["turns"]]
    assert actions[:3] == [f'lookup({{"n": "[masked key {number}]"}})' for number in (1, 2, 1)]
    assert second in str(server.requests[-1]) and "ghp_" not in stopped.out
    assert not leaks("ghp_", folder="g")

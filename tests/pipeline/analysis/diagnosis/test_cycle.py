"""Diagnose, run the suggested command, compare: on scripted agents that have one flaw each."""

import json
import re
import shlex

import pytest

from tests.server import completion, failure
from tests.tasks.code.test_arena import FINISH, TEST, write
from tidegauge.pipeline.analysis.comparisons.compare import compare
from tidegauge.pipeline.analysis.comparisons.selection import select
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.store.sweep_folder import SweepFolder

pytestmark = pytest.mark.slow


def corridors(home, lengths, rows=1):
    lakes = [
        {"id": f"c{n}", "map": ["S" + "F" * (length - 1) + "G", *["F" * (length + 1)] * (rows - 1)]}
        for n, length in enumerate(lengths)
    ]
    (home / "lakes.jsonl").write_text("\n".join(map(json.dumps, lakes)))
    return ["task=frozenlake", "task.path=lakes.jsonl"]


def agent(choose):
    """`choose(now, past)` sees the last message and the replies in memory. Any other call gets one line."""

    def script(request):
        messages = request["messages"]
        if messages[0]["role"] != "system":
            return "The goal is to the right."
        past = [re.sub("</?action>", "", each["content"]) for each in messages[2::2]]
        action = choose(messages[-1]["content"], past)
        return f"<action>{action}</action>" if isinstance(action, str) else action

    return script


def suggested(out):
    """The first finding's title and command, as the terminal shows them."""
    return re.search("Diagnosis of .*?: (.*)", out)[1], re.search("Try:  (.*)", out)[1]


@pytest.fixture
def cycle(sweep, serve, capfd, monkeypatch):
    """Gives the finding's title, and each new run's comparison with the baseline by the changed setting."""
    monkeypatch.setattr("tidegauge.pipeline.publish.write_pictures", lambda *_: None)

    def go_round(script, *settings):
        server = serve(script)
        first = sweep("-m", *server.settings, *settings)
        title, command = suggested(first.out)
        baseline, *_ = before = analyse(SweepFolder(first.folder).runs())
        paid = {json.dumps(request) for request in server.requests}
        server.requests.clear()

        program, *arguments = shlex.split(command)
        assert (program, main(arguments)) == ("tidegauge", 0), capfd.readouterr()
        assert not paid & {json.dumps(request) for request in server.requests}
        new = analyse(SweepFolder(first.folder).runs())[len(before) :]
        key, _, values = arguments[-3].partition("=")
        tried = zip(values.split(",")[1:], new, strict=True)
        return title, {
            f"{key}={value}": compare(*select([str(baseline.folder), str(run.folder)]))
            for value, run in tried
        }

    return go_round


def better(comparisons, metric="auv"):
    return {change for change, each in comparisons.items() if each.metrics[metric].verdict == "better"}


def test_pacing_is_ended_by_the_loop_breaker(cycle, home):
    def paces(now, past):
        if "circles" in now or past[:1] == ["right"]:
            return "right"
        return "up" if past[-1:] == ["down"] else "down"

    title, tried = cycle(agent(paces), *corridors(home, [2] * 12, rows=2), "max_turns=16")
    assert title == "It goes in circles"
    assert better(tried) == better(tried, "loop_ratio") == {"remedy=loop_breaker"}


def test_a_wrong_belief_is_ended_by_reflection(cycle, home):
    stubborn = agent(lambda now, _: "right" if "is to the right" in now else "left")
    title, tried = cycle(stubborn, *corridors(home, [2] * 12), "max_turns=6")
    assert (title, better(tried)) == ("It goes in circles", {"remedy=reflect"})


def test_ever_new_mistakes_are_ended_by_a_summary_of_failures(cycle, home):
    guesses = agent(lambda now, past: "right" if "another approach" in now else f"jump {len(past)}")
    title, tried = cycle(guesses, *corridors(home, [1] * 12), "max_turns=8")
    assert (title, better(tried)) == ("Actions are refused", {"remedy=failure_summary"})


def test_a_walk_the_wrong_way_is_turned_by_checkpoints_and_by_hints(cycle, home):
    lakes = [{"id": f"c{n}", "map": ["F" * 12 + "SG", "F" * 14]} for n in range(12)]
    (home / "lakes.jsonl").write_text("\n".join(map(json.dumps, lakes)))
    woken = agent(
        lambda now, past: (
            "right" if "Checkpoint" in now or "action: right" in now or "right" in past else "left"
        )
    )
    title, tried = cycle(woken, "task=frozenlake", "task.path=lakes.jsonl", "max_turns=12")
    assert (title, better(tried)) == ("The curve is flat", {"remedy=checkpoints", "remedy=hints"})


def test_a_hasty_finish_is_held_back_until_the_tests_pass(cycle):
    fix = write("def add(a, b):\n    return a + b\n\n\ndef is_even(n):\n    return n % 2 == 0\n")

    def hasty(request):
        plan = [FINISH, fix, TEST, FINISH]
        return json.dumps(plan[min(len(request["messages"]) // 2 - 1, 3)])

    title, tried = cycle(hasty, "task=mini_arena", "task.termination=self")
    [(change, comparison)] = tried.items()
    assert (title, change) == ("It finishes too early", "remedy=verified_finish")
    # Two tasks support the diagnosis, but no verdict on the remedy.
    assert (comparison.metrics["success_rate"].difference, comparison.verdict) == (1, "inconclusive")


def test_an_agent_lost_in_a_long_history_is_helped_by_each_managed_memory(cycle, home):
    def distracted(now, past):
        """Bumps into the edge before each step, and does nothing else once seven turns are in view."""
        return "right" if "cannot move" in now and len(past) < 7 else "up"

    title, tried = cycle(agent(distracted), *corridors(home, [4] * 12), "max_turns=20", "memory=full,none")
    assert title == "Memory does harm"
    assert better(tried) == {"memory=summary", "memory=importance", "memory=forget"}


def test_a_history_that_overflows_is_cut_to_size(cycle, home):
    too_long = "This model's maximum context length is 4096 tokens."
    walks = agent(lambda _, past: failure(400, too_long) if len(past) > 6 else "right")
    title, tried = cycle(walks, *corridors(home, [8] * 10), "max_turns=12")
    assert (title, better(tried)) == (
        "The history outgrows the context",
        {"memory=summary", "memory=importance"},
    )


def test_a_rising_curve_gets_more_turns(cycle, home):
    title, tried = cycle(agent(lambda *_: "right"), *corridors(home, [3, 4] * 14), "max_turns=3")
    assert (title, better(tried)) == ("The curve is still rising", {"max_turns=auto"})
    assert tried["max_turns=auto"].whole.horizon <= 4 * 3


def test_replies_that_are_cut_off_get_more_room(cycle, home):
    def wordy(request):
        return (
            "<action>right</action>" if request["max_tokens"] > 20 else completion("Well,", finish="length")
        )

    title, tried = cycle(wordy, *corridors(home, [1] * 8), "max_turns=3", "model.max_tokens=16")
    assert (title, better(tried)) == ("Replies are cut off", {"model.max_tokens=64"})

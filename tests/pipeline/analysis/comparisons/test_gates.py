import json

import pytest

from tests.pipeline.analysis.metrics.episodes import episode
from tests.pipeline.views.reports import store
from tidegauge.pipeline.cli import main
from tidegauge.tasks.record.episode import Usage


def agent(failed=(), broke=(), cost=0.1, tasks=200, repeat=0):
    endings = dict.fromkeys(failed, "failed") | dict.fromkeys(broke, "error")
    return [
        episode(n, 2, endings.get(n, "solved"), usage=Usage(2, 9, 9, cost), repeat=repeat)
        for n in range(tasks)
    ]


@pytest.fixture
def gate(home, capfd):
    def check(a, b, *gates):
        store(home / "a", "m", a), store(home / "b", "m", b)
        status = main(["compare", "a", "b", "--json", *(f"--gate={each}" for each in gates)])
        out, err = capfd.readouterr()
        return status, " ".join(each["reason"] for each in json.loads(out)["gates"]) if out else err

    return check


@pytest.mark.parametrize(
    ("b", "gates", "status", "words"),
    [
        (agent(failed=range(2)), "success_rate", 0, "not credibly worse"),
        (agent(failed=range(20)), "Success", 1, "from 100.0% to 90.0%"),
        (agent(cost=0.2), "auv cost_usd", 1, "cost per episode from $0.1000 to $0.2000"),
        (agent(broke=[0]), "success_rate", 3, "may hide a regression"),
        (agent(broke=[0], cost=0.2), "success_rate cost", 1, "credibly worse"),
        (agent(failed=[0], cost=0.06), "success_rate:0.05 cost_usd:-30%", 0, "at least $0.0300 better"),
        (agent(cost=0.08), "cost_usd:-30%", 1, "not shown"),
        (agent(cost=0.000042), "cost_usd:0", 0, "from $0.1000 to $0.000042"),
        (agent(cost=0.08), "cost_usd:0", 0, "shown to be better"),
        (agent(cost=0.105), "cost_usd:10%", 0, "at most $0.0100 worse"),
        (agent(failed=range(7)), "success_rate:5%", 1, "More tasks might show it"),
        (agent(tasks=10), "success_rate:0.05", 1, "not shown to be at most 5.0 points worse"),
        (agent(broke=[0]), "success_rate:0.05", 0, "at worst -0.5"),
        (agent(broke=range(30)), "success_rate:0.05", 3, "leave it open"),
        (agent(failed=range(20)), "success_rate>=0.9 cost_usd<=20 cost_usd_per_episode<0.11", 0, "has 0.9"),
        (agent(failed=range(21)), "success_rate>=90%", 1, "has 0.895"),
        (agent(failed=range(20)), "success_rate_low>=0.9", 1, "has 0.8"),
        (agent(broke=range(21)), "success_rate>=0.9", 3, "0.895 to 1"),
        (agent(broke=range(20)), "success_rate>=0.9", 0, "0.9 to 1"),
        (agent(failed=[7]), "broken_tasks", 1, "1 task that B never does: 7."),
        (agent(failed=[7]) + agent(repeat=1), "broken_tasks", 0, "at least once"),
        (agent(broke=[7]), "broken_tasks", 3, "may hide a broken task: 7."),
        (agent(), "succes_rate", 2, "Did you mean success_rate?"),
        (agent(), "success_rate:5", 2, "0.05 or 5%"),
        (agent(), "success_rate>=90", 2, "0.9 or 90%"),
        (agent(), "auv:nan", 2, "needs a number"),
        (agent(), "auv:0,05", 2, "needs a number"),
        (agent(), "auv=0.5", 2, "is unclear"),
        (agent(cost=None), "cost_usd", 2, "no episode has it on both sides"),
        (agent(cost=None), "cost_usd<=1", 2, "unknown for"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_gate(gate, b, gates, status, words):
    found, reasons = gate(agent(), b, *gates.split())
    assert (found, words in reasons) == (status, True), reasons


def test_a_task_that_already_failed_now_and_then_is_not_broken(gate):
    assert gate(agent(failed=[7]) + agent(repeat=1), agent(failed=[7]), "broken_tasks")[0] == 0


def test_an_amount_that_is_zero_on_both_sides_is_not_worse(gate):
    assert gate(agent(cost=0.0), agent(cost=0.0), "cost_usd")[0] == 0

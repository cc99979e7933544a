import asyncio

import pytest

from tests.server import completion, failure

LAKES = ["task=frozenlake", "task.termination=self"]
# With 100 prompt and 10 completion tokens, a call costs 0.125 dollars.
PRICES = ["model.input_price=1000", "model.output_price=2500"]


def stuck(_):
    return "<action>up</action>"


@pytest.mark.parametrize(
    ("budget", "turns"), [("max_turns=2", 2), ("max_tokens=300", 3), ("max_cost=0.5", 4)]
)
def test_each_budget_has_its_own_ending_and_is_a_failure(sweep, serve, budget, turns):
    launched = sweep(*serve(stuck).settings, *LAKES, *PRICES, "task.limit=1", budget)
    [episode] = launched.episodes()
    assert (episode["ending"], episode["success"]) == (budget.partition("=")[0], False)
    assert (launched.status, len(episode["turns"]), float(launched.row["cost_usd"])) == (0, turns, turns / 8)


def test_a_slow_model_runs_out_of_seconds_again_when_the_journal_answers(sweep, serve):
    server = serve(lambda request: asyncio.sleep(0.3, stuck(request)))
    settings = [*server.settings, *LAKES, "task.limit=1", "max_seconds=0.25"]
    assert sweep(*settings).endings == ["max_seconds"]
    again = sweep(*settings, "max_turns=29")
    assert (again.episodes(again.rows[1])[0]["ending"], len(server.requests)) == ("max_seconds", 1)


def test_waiting_for_a_server_is_not_charged_to_the_agent(sweep, serve):
    server = serve(
        lambda r: failure(429, headers={"Retry-After": "2"}) if len(server.requests) == 1 else stuck(r)
    )
    assert sweep(*server.settings, *LAKES, "task.limit=1", "max_turns=2", "max_seconds=1.9").endings == [
        "max_turns"
    ]


def test_a_budget_holds_when_the_server_reports_no_usage(sweep, serve):
    server = serve(lambda request: completion(stuck(request), usage=None))
    launched = sweep(*server.settings, *LAKES, "task.limit=1", "max_tokens=2000")
    assert (launched.endings, launched.row["prompt_tokens"]) == (["max_tokens"], "")


def test_the_sweeps_cap_holds_over_workers_and_launches_and_can_be_raised(sweep, serve):
    server = serve(stuck)
    settings = [*server.settings, *LAKES, *PRICES, "task.limit=12", "max_turns=5", "concurrency=4"]
    capped = sweep(*settings, "max_sweep_cost=4", "n_jobs=2")
    paid = len(server.requests)
    assert (capped.status, "cost cap" in capped.err) == (3, True)
    assert 32 <= paid < 32 + 4
    assert {"max_turns"} == set(capped.endings)
    assert (sweep(*settings, "max_sweep_cost=4").status, len(server.requests)) == (3, paid)
    raised = sweep(*settings, "max_sweep_cost=7.5")
    assert (raised.status, raised.row["scored"], len(server.requests)) == (0, "12", 60)


def test_calls_made_before_there_were_prices_count_toward_the_cap(sweep, serve):
    server = serve(stuck)
    sweep(*server.settings, *LAKES, "task.limit=1", "max_turns=8")
    capped = sweep(*server.settings, *LAKES, *PRICES, "task.limit=2", "max_turns=8", "max_sweep_cost=1")
    assert (capped.status, len(server.requests)) == (3, 8)

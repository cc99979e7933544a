"""examples/support, against scripted servers."""

import json
import re
import shutil

import pytest

import tidegauge
from tests.protocols import APIS, calls, speaking
from tests.sweeps import ROOT
from tidegauge.pipeline.cli import main

EXAMPLE = ROOT / "examples" / "support"


def by_the_policy(request):
    """Follows the policy's text, and knows nothing of the expected answers."""
    last = request.messages[-1]
    if last.role == "user":
        numbers = re.findall(r"\b1\d\d\b", last.content)
        return calls(("find_order", {"order_id": int(numbers[-1])})) if numbers else "Which order is it?"
    if not last.content.startswith("{"):
        return "Which order is it?" if "no order" in last.content else "It is done."
    order = json.loads(last.content)
    if order["status"] == "processing":
        return calls(("cancel_order", {"order_id": order["id"]}))
    if order["status"] == "delivered" and order["days_since_delivery"] <= 30 and order["final_sale"] == "no":
        return calls(("refund", {"order_id": order["id"], "amount": order["price"]}))
    return "I cannot do that."


def customer(body):
    instructions, *_, asked = (each["content"] for each in body["messages"])
    return re.search(r"\b1\d\d\b", instructions)[0] if "Which" in asked else "[DONE]"


@pytest.fixture
def support(home, sweep, serve):
    shutil.copytree(EXAMPLE, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs"))

    def play(script, *more):
        user = ["user=vllm/customer", f"user.base_url={serve(customer).url}"]
        return sweep(
            *serve(speaking(script)).settings, "task=support", "model.action_format=native", *user, *more
        )

    return play


@pytest.mark.parametrize("api", APIS)
def test_the_policy_solves_every_case_and_the_sweep_replays(support, api):
    row = support(by_the_policy, f"model.api={api}").row
    assert (row["scored"], row["success_rate"], row["wrong_refunds"]) == ("20", "1.0", "0.0")
    assert main(["replay", "outputs/s", "--trust"]) == 0


def test_a_refund_on_request_is_counted_where_it_is_wrong(support):
    def generous(request):
        reply = by_the_policy(request)
        order = re.match(r'\{"id":(\d+).*"price":([\d.]+)', request.messages[-1].content)
        return calls(("refund", {"order_id": int(order[1]), "amount": float(order[2])})) if order else reply

    launched = support(generous)
    # Six cases should be cancelled and six declined. Of those, one order was refunded before.
    assert tidegauge.load(launched.folder).episodes["wrong_refunds"].sum() == 11


def test_doing_nothing_solves_the_six_cases_that_should_be_declined(support):
    assert support(by_the_policy, "controller=finish_at_once").row["success_rate"] == "0.3"


def test_its_glue_is_under_thirty_lines():
    assert len([line for line in (EXAMPLE / "support.py").read_text().splitlines() if line.strip()]) < 30

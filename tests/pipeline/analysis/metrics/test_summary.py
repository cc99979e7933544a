import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.pipeline.analysis.metrics.episodes import played, solved_at, turn
from tidegauge.pipeline.analysis.metrics.breakdowns import MOST_KINDS
from tidegauge.pipeline.analysis.metrics.pooling import Total
from tidegauge.pipeline.analysis.metrics.summary import success_curve, summarize
from tidegauge.pipeline.analysis.metrics.table import METRICS
from tidegauge.tasks.record.episode import Usage

attempts = st.tuples(
    st.integers(0, 4),
    st.lists(st.builds(turn, st.sampled_from("AB")), max_size=12),
    st.sampled_from(["solved", "max_turns", "error", "unknown"]),
)
runs = st.lists(attempts, max_size=12).map(
    lambda rows: [played(*row, repeat=n) for n, row in enumerate(rows)]
)


@pytest.mark.parametrize(
    ("turns", "horizon", "auv"),
    [
        ([1, 1], 20, 0.975),  # The paper's figure. Summing one trapezoid too few gives 0.925.
        ([1], 5, 0.9),
        ([5], 5, 0.1),
        ([6], 5, 0),
        ([0], 5, None),  # A verdict with no turns does not say when.
        ([1, None], 1, 0.25),
        ([None], 8, 0),
        ([2, 3, None], 5, 0.4),
        ([3, 3, None, None], 8, 11 / 32),
        ([7, 7, None, None], 8, 3 / 32),
        ([2, 11, 40, 41], 40, (38.5 + 29.5 + 0.5) / 160),
    ],
)
def test_the_reference_cases_of_auv(turns, horizon, auv):
    scores = [played(n, k or 0, "failed" if k is None else "solved") for n, k in enumerate(turns)]
    assert summarize(scores, horizon)["auv"] == approx(auv)


@settings(derandomize=True, deadline=None)
@given(runs, st.integers(1, 15))
def test_any_run_gives_consistent_numbers(scores, horizon):
    metrics, curve = summarize(scores, horizon), success_curve(scores, horizon)
    assert list(metrics) == list(summarize([], horizon))
    assert metrics == summarize(scores[::-1], horizon)
    for name in metrics.keys() & {
        name for name, each in METRICS.items() if not isinstance(each.pooling, Total)
    }:
        value, low, high = (metrics[name + end] for end in ("", "_low", "_high"))
        most = 15 if name.endswith("turns") else 1
        assert value is low is high is None or (
            0 <= low <= value <= high + 1e-12 <= most + 1e-9 and low < high
        )
    assert len(curve) == (horizon + 1 if metrics["auv"] is not None else 0)
    if curve:
        assert sum((a + b) / 2 for a, b in pairwise(curve.mean)) / horizon == approx(metrics["auv"])
        assert all(a <= b <= c for a, b, c in zip(curve.low, curve.mean, curve.high, strict=True))
    if 0 < metrics["scored"] < len(scores):
        worst, best = metrics["success_rate_worst"], metrics["success_rate_best"]
        assert worst - 1e-9 <= metrics["success_rate"] <= best + 1e-9


def test_the_interval_is_that_of_the_padded_sample():
    metrics = summarize(solved_at([1] * 6), 5)
    assert metrics["success_rate"] == metrics["success_rate_high"] == 1
    assert metrics["success_rate_low"] == approx(0.8 - 1.96 * (0.8 * 0.2 / 9) ** 0.5)


def test_repeats_that_agree_are_no_new_evidence():
    def run(repeats):
        scores = [played(n, [turn()] * (n + 1), repeat=r) for n in range(8) for r in range(repeats)]
        return [summarize(scores, 10)[name] for name in ("auv_low", "loop_ratio_low", "loop_ratio_high")]

    assert run(5) == approx(run(1))


def test_unscored_and_missing_episodes_are_no_failures_but_widen_the_bounds():
    scores = [played("a"), played("a", 3, "error", repeat=1)]
    scores += [played("b", 3, "failed"), played("b", 3, "failed", repeat=1)]
    metrics = summarize(scores, 5, planned=8)
    assert [metrics[name] for name in ("episodes", "scored", "planned", "success_rate")] == [4, 3, 8, 0.5]
    assert (metrics["success_rate_worst"], metrics["success_rate_best"]) == (1 / 8, 6 / 8)
    assert summarize(scores[2:], 5, planned=2)["success_rate_worst"] is None


def test_an_error_counts_in_totals_but_not_in_rates():
    spent = Usage(2, 10, 5, 0.25)
    scores = [
        played("a", [turn()] * 4, "error", usage=spent),
        played("b", [turn()] * 2, "unknown", usage=spent),
    ]
    metrics = summarize(scores, 5)
    assert [metrics[name] for name in ("turns", "calls", "cost_usd", "loop_ratio")] == [6, 4, 0.5, 0.5]
    assert metrics["auv"] is None
    assert summarize([*scores, played("c", usage=Usage(cost_usd=None))], 5)["cost_usd"] is None


def test_refused_unreadable_and_cut_off_turns_are_kept_apart():
    turns = [turn(), turn(valid=False), turn(valid=False, unreadable=True)]
    metrics = summarize([played("a", [*turns, turn(valid=False, unreadable=True, truncated=True)])], 5)
    assert (
        metrics["invalid_action_rate"] == metrics["format_error_rate"] == metrics["truncation_rate"] == 0.25
    )


def test_endings_and_loops_split_the_scored_episodes():
    scores = [
        played("a", 1),
        played("b", [turn()] * 3),
        played("c", 1, "finished"),
        played("d", 5, "max_turns"),
    ]
    metrics = summarize([*scores, played("e", 9, "error")], 5)
    assert (metrics["auv_with_loops"], metrics["auv_without_loops"]) == approx((0.5, 0.3))
    assert metrics["premature_finish_rate"] == metrics["exhaustion_rate"] == 0.25
    assert metrics["mean_turns"] == 2.5


@pytest.mark.parametrize(
    ("opening", "progress", "area"),
    [(0, [0.5, 0.25, 1], 0.625), (0.5, [0], 0.5), (0, [0, 0, 0, 0, 1], 0), (None, [None], None)],
)
def test_progress_auv_follows_the_best_so_far(opening, progress, area):
    scores = [played("a", [turn(progress=p) for p in progress], "failed", opening_progress=opening)]
    assert summarize(scores, 4)["progress_auv"] == area


@pytest.mark.parametrize(
    ("turns", "overrun"),
    [
        ([("move", 1)], 0),
        ([("patch", 1), ("test", 1), ("finish", 1)], 0),
        ([("patch", 1), ("test", 1), ("read", 1), ("test", 1), ("finish", 1)], 2),
        ([("patch", 1), ("patch", 0.5), ("patch", 1), ("read", 1), ("finish", 1)], 1),
        ([("give_up", 0)], None),
    ],
)
def test_overrun_counts_from_being_solved_for_good(turns, overrun):
    scores = [played("a", [turn(kind=kind, progress=progress) for kind, progress in turns])]
    assert summarize(scores, 9)["overrun_turns"] == overrun


def test_pass_rates_use_only_tasks_with_every_repeat_scored():
    endings = [
        ("solved", "solved"),
        ("solved", "failed"),
        ("failed", "failed"),
        ("solved", "error"),
        ("solved",),
    ]
    scores = [played(n, 1, end, repeat=r) for n, task in enumerate(endings) for r, end in enumerate(task)]
    metrics = summarize(scores, 5)
    assert (metrics["pass_at_k"], metrics["pass_all_k"]) == (2 / 3, 1 / 3)
    assert summarize(scores, 5, repeats=3)["pass_at_k"] is None


def test_loop_shares_have_few_and_safe_names():
    scores = [played(n, [turn(kind=f"tool{n}")] * 2) for n in range(30)]
    scores.append(played("x", [turn(kind="../Left Click!")] * 11))
    shares = {
        name: share
        for name, share in summarize(scores, 20).items()
        if re.fullmatch("loop_share_.*(?<!_low)(?<!_high)", name)
    }
    assert shares["loop_share_left_click"] == 0.25
    assert len(shares) == MOST_KINDS + 1
    assert sum(shares.values()) == approx(1)

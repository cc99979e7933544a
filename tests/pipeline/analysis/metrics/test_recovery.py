import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipeline.analysis.metrics.episodes import played, turn
from tidegauge.pipeline.analysis.metrics.summary import summarize


def episode(task, story, ending="solved"):
    """A letter a turn: o is accepted, x refused, u unreadable; a capital is followed by a change."""
    turns = [turn(valid=c in "oO", unreadable=c == "u", shifted=c.isupper()) for c in story]
    return played(task, turns, ending)


def test_recovery_counts_from_the_first_change_among_episodes_that_met_it():
    scores = [
        episode("recovers", "oOxOo"),
        episode("sinks", "xxoOxuxxxx", "max_turns"),
        episode("too quick", "o"),
        episode("ends on the change", "oooooooooO", "max_turns"),
        episode("breaks", "oOx", "error"),
    ]
    metrics = summarize(scores, 10)
    assert (metrics["changed_episodes"], metrics["recovery_rate"], metrics["recovery_turns"]) == (2, 0.5, 3)
    assert metrics["recovery_auv"] == pytest.approx((8 - 3 + 0.5) / 8 / 2)
    assert (metrics["invalid_before_change"], metrics["invalid_after_change"]) == (1 / 5, 3 / 5)


def test_a_steady_world_has_no_recovery_and_an_unmet_change_an_unknown_one():
    assert "recovery_rate" not in summarize([episode("a", "oxo")], 10)
    assert summarize([episode("a", "oO", "max_turns")], 2)["recovery_rate"] is None


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 8), st.sampled_from(["solved", "gave_up"])), min_size=1),
    st.integers(0, 5),
)
def test_recovery_is_the_ordinary_score_of_what_follows_the_change(tails, lead):
    whole = [episode(n, "o" * lead + "O" + "o" * k, end) for n, (k, end) in enumerate(tails)]
    rest = [episode(n, "o" * k, end) for n, (k, end) in enumerate(tails)]
    changed, plain = summarize(whole, 9 + lead), summarize(rest, 8)
    for part in ("", "_low", "_high"):
        assert changed[f"recovery_auv{part}"] == plain[f"auv{part}"]
        assert changed[f"recovery_rate{part}"] == plain[f"success_rate{part}"]


def test_a_sweep_reports_recovery_for_the_changing_lake_alone(sweep):
    done = sweep("-m", "task=frozenlake", "task.count=6", "controller=oracle", "task.holes_move_every=null,2")
    assert sorted(bool(row["recovery_rate"]) for row in done.rows) == [False, True]
    assert "After a change" in done.out
    assert "does not foresee" in done.out

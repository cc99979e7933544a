import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.tasks.record.loops import loop_turns, repeat_turns

step = st.tuples(st.sampled_from("ABCD"), st.sampled_from("xy"))
# Steps drawn one by one seldom loop, so episodes are made of repeated stretches.
stretch = st.builds(lambda steps, times: steps * times, st.lists(step, max_size=4), st.integers(1, 3))
episodes = st.lists(stretch, max_size=6).map(lambda parts: [step for part in parts for step in part])


def numbers(marks):
    return [turn for turn, marked in enumerate(marks, start=1) if marked]


def by_the_definition(steps):
    states = [state for state, _ in steps]
    marks, i = [False] * len(steps), 0
    while i < len(steps):
        j = next((j for j in range(i, len(steps)) if states[j] in states[i:j]), None)
        if j is None or states[j] != states[i]:
            i += 1
            continue
        if steps[j : 2 * j - i] == steps[i:j]:
            for k in range(j, 2 * j - i):
                marks[k] = True
        i = j
    return marks


@pytest.mark.parametrize(
    ("episode", "loops", "repeats"),
    [
        ("", [], []),
        ("Pu Pu Pu Qd", [2, 3], [2, 3]),
        ("Se Pn Qs Pn Qs Pe", [4, 5], [4, 5]),
        ("Pn Qs Pn Qw", [], [3]),
        ("Pn Qs Pe Rw Pn Qs", [], [5, 6]),
        ("Pu Pu Pn Qs Pn Qs", [2, 5, 6], [2, 5, 6]),
        ("Pe Qe Re", [], []),
        ("Pu Pe Qe", [], []),
        ("Pn Pe Ps", [], []),
        ("Pe Qw Pe Qw", [3, 4], [3, 4]),  # The paper's printed algorithm misses this one.
        ("Pe Qw Pe Qw Pe Qw Pe", [3, 4, 5, 6], [3, 4, 5, 6, 7]),
        ("Pe Qs Rw Sn Pe Qs Rw Sn", [5, 6, 7, 8], [5, 6, 7, 8]),
        ("Pn Pe Pn Pe", [], [3, 4]),
        ("Pe Qn Qw Pe Qn Qw", [], [4, 5, 6]),
    ],
)
def test_the_reference_cases_only_a_cycle_repeated_at_once_and_in_full_is_a_loop(episode, loops, repeats):
    steps = [tuple(word) for word in episode.split()]
    assert numbers(loop_turns(steps)) == loops
    assert numbers(repeat_turns(steps)) == repeats


@settings(derandomize=True, max_examples=300, deadline=None)
@given(episodes)
def test_marks_agree_with_the_definitions(steps):
    assert loop_turns(steps) == by_the_definition(steps)
    assert repeat_turns(steps) == [step in steps[:i] for i, step in enumerate(steps)]


@pytest.mark.parametrize("period", [1, 2, 50_000, 100_000])
def test_a_hundred_thousand_turns_are_marked(period):
    assert sum(loop_turns([(str(n % period), "x") for n in range(100_000)])) == 100_000 - period

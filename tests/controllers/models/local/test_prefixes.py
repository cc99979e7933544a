import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="needs the 'local' extra")

from tidegauge.controllers.models.local.prefixes import Prefixes  # noqa: E402

ROW_BYTES = 8


def rows_of(tokens):
    """Like attention's keys, each row depends on every token up to its own."""
    return [[hash(tuple(tokens[: end + 1]))] for end in range(len(tokens))]


def read(prefixes, tokens):
    known = [row.tolist() for row in prefixes.rows(tokens[:-1])]
    prefixes.keep(tokens, torch.tensor(rows_of(tokens)[len(known) :]))
    return known


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=12), st.integers(0, 15))
def test_rows_belong_to_their_prefix_and_stay_within_the_limit(prompts, room):
    prefixes = Prefixes(room * ROW_BYTES)
    for tokens in prompts:
        known = read(prefixes, tokens)
        assert known == rows_of(tokens)[: len(known)]
        assert prefixes.size <= room * ROW_BYTES
        assert len(prefixes.rows(tokens)) == min(len(tokens), room)


def test_a_shared_start_is_stored_once_and_the_stalest_branch_goes_first():
    prefixes = Prefixes(4 * ROW_BYTES)
    for last in (1, 2, 1, 3):
        read(prefixes, [7, 7, last])
    assert [len(prefixes.rows([7, 7, last])) for last in (1, 2, 3)] == [3, 2, 3]

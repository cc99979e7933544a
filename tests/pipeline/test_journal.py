from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge import Message, Request
from tidegauge.pipeline.store.journal import Keys

PLACE = (1, "act", 0)

# Few values, so that prompts often extend, repeat or nearly match each other.
messages = st.builds(Message, st.sampled_from(["user", "assistant"]), st.sampled_from(["", "a", "aa"]))
requests = st.builds(
    Request,
    st.lists(messages, max_size=3).map(tuple),
    st.integers(0, 1),
    choices=st.sampled_from([(), ("a",)]),
)


@settings(derandomize=True)
@given(st.lists(requests, min_size=2, max_size=8))
def test_a_key_names_its_request_whatever_was_asked_before(asked):
    keys = Keys("model")
    named = [(request, keys.of(request, PLACE)) for request in asked]

    assert all(key == Keys("model").of(request, PLACE) for request, key in named)
    assert all((a == b) == (a_key == b_key) for (a, a_key), (b, b_key) in combinations(named, 2))

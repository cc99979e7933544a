"""A run's results do not depend on how its episodes were shared between two processes."""

import pickle
from concurrent.futures import Executor, Future

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.pipeline.views.reports import store, walk
from tidegauge.pipeline.analysis.run_result import measure
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.record.episode import AgentRecord, Call, LogRecord, Reply, Usage


class Apart(Executor):
    """As with another process, the job and its result travel as pickles."""

    def submit(self, function, *arguments):
        done = Future()
        done.set_result(pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps(arguments))))))
        return done


NAMES = st.sampled_from(["", "a", "b"])
CALLS = st.builds(
    Call,
    key=st.just(""),
    added=st.just([]),
    prompt_chars=st.just(0),
    purpose=st.sampled_from(["act", "summary"]),
    model=NAMES,
    reply=st.builds(Reply, st.just(""), model=NAMES, truncated=st.booleans(), refusal=st.booleans()),
)
AGENTS = st.builds(AgentRecord, status=st.integers(0, 1), stderr=NAMES, changed_at=st.integers(0, 3))


@st.composite
def episodes(draw):
    success = draw(st.sampled_from([True, False, None]))
    episode = walk(
        draw(st.sampled_from("xyz")),
        draw(st.sampled_from(["r", "lrlr", "xxx"])),
        success,
        error=draw(NAMES) if success is None else None,
        opening=draw(NAMES),
        usage=Usage(draw(st.integers(0, 1)), cost_usd=draw(st.sampled_from([None, 0.5]))),
        agent=draw(st.none() | AGENTS),
        log=draw(st.none() | st.builds(LogRecord, cost_estimated=st.booleans())),
    )
    episode.turns[0].calls = draw(st.lists(CALLS, max_size=2))
    episode.turns[0].metrics = draw(st.dictionaries(st.sampled_from(["coins", "steps"]), st.just(2.0)))
    return episode


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(episodes(), min_size=2, max_size=8))
def test_a_helper_changes_no_result(tmp_path_factory, drawn):
    numbered = [replace(each, repeat=repeat) for repeat, each in enumerate(drawn)]
    path = store(tmp_path_factory.mktemp("sweep"), "m", numbered, task="imported")
    alone, helped = (measure(RunFolder(path), helper=each, for_report=True) for each in (None, Apart()))
    for name in ("metrics", "warnings", "curve", "outlines", "openings"):
        assert repr(getattr(helped, name)) == repr(getattr(alone, name))
    assert [(each.task_id, each.repeat) for each in helped.profile.episodes] == [*alone.outlines]

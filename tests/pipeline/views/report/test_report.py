import json
import os
import random
import re
import zlib
from base64 import b64decode, b64encode
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.pipeline.views.reports import judged, report, solving, store, walk
from tidegauge.pipeline.analysis.metrics.intervals import interval_of
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.analysis.outlines import laps
from tidegauge.pipeline.views.charts import charts
from tidegauge.pipeline.views.report import sample
from tidegauge.pipeline.views.report.images import LEFT_OUT, UNREADABLE
from tidegauge.pipeline.views.report.loops import commonest_loops


def test_unscored_episodes_are_counted_and_never_called_failures(tmp_path):
    store(tmp_path, "some", [*solving(2, of=3), walk("broken", "", None)])
    store(tmp_path, "none", [walk("t0", "r", None, ending="unknown")])
    page = report(tmp_path).read_text()
    assert "1 of 4 episodes are unscored. Success is 50.0% (AUV 0.475) if they all failed, and 75.0%" in page
    assert "“none” cannot be scored." in page


def test_sections_with_nothing_to_say_are_left_out(tmp_path):
    store(tmp_path, "m", [walk("t", "r", None, ending="unknown")])
    sections = re.findall(r'<section id="(\w+)"', report(tmp_path).read_text())
    assert sections == ["findings", "runs", "diagnosis", "tasks", "episodes", "origin"]


def test_the_window_chart_marks_the_saturation_point(tmp_path):
    for window, solved in ((8, 36), (1, 8), (4, 36)):
        store(tmp_path, "m", solving(solved, of=40), memory=f"window{window}", window=window)
    [[series]] = [chart.series for chart in charts(judged(tmp_path)) if chart.topic == "memory_window"]
    assert [(point.x, point.hollow) for point in series.points] == [(1, False), (4, True), (8, False)]
    assert interval_of(judged(tmp_path)[0].metrics, "saturation_window") == (4, 4, 8)


def test_no_saturation_is_claimed_where_the_windows_do_not_differ(tmp_path):
    for window, solved in ((8, 6), (1, 5), (4, 6)):
        store(tmp_path, "m", solving(solved, of=10), memory=f"window{window}", window=window)
    [[series]] = [chart.series for chart in charts(judged(tmp_path)) if chart.topic == "memory_window"]
    assert (series.label, any(point.hollow for point in series.points)) == ("m", False)
    assert {run.metrics["saturation_window"] for run in judged(tmp_path)} == {None}


def test_a_loop_is_the_same_wherever_it_was_entered(tmp_path):
    store(tmp_path, "m", [walk("a", "lrlr"), walk("b", "rlrlrl"), walk("c", "xxx")])
    first, second = commonest_loops(judged(tmp_path))
    assert (first.actions, first.turns, first.episodes) == (("l", "r"), 6, 2)
    assert (first.example.task_id, first.example.turn) == ("b", 3)
    assert (second.actions, second.turns) == (("x",), 2)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.text("lrx", min_size=1, max_size=4), st.integers(1, 3)), max_size=5))
def test_laps_add_up_to_the_loop_turns(pieces):
    episode = walk("t", "".join(piece * times for piece, times in pieces))
    assert sum(len(lap.actions) for lap in laps(episode, episode.loop_marks())) == score(episode).loop_turns


@pytest.mark.parametrize("budget", ["MOST_JSON_BYTES", "MOST_PACKED_BYTES"])
def test_the_sample_keeps_cited_episodes_then_trouble_for_all_runs_alike(tmp_path, monkeypatch, budget):
    noise = random.Random(0).randbytes(10_000).hex()
    for model in "ab":
        easy = [walk(f"easy{n}", "r", True, opening=noise) for n in range(5)]
        hard = [walk("hard", "lrlr", opening=noise), walk("split", "r", model == "a", opening=noise)]
        store(tmp_path, model, easy + hard)
    runs = judged(tmp_path)
    packed = len(sample.pack_sample(runs, [])[runs[0], "hard", 0])
    one = runs[0].outlines["hard", 0].size if budget == "MOST_JSON_BYTES" else packed
    monkeypatch.setattr(sample, budget, 5.5 * one)
    places = sample.pack_sample(runs, [sample.EpisodeRef(runs[1], "easy3", 0)])
    kept = [(runs.index(place.run), place.task_id) for place in places]
    assert kept == [(1, "easy3"), (0, "split"), (1, "split"), (0, "hard"), (1, "hard")]


def test_the_report_gives_each_turn_of_a_team_its_members_name(tmp_path):
    episode = walk("t", "lr")
    episode.turns[1].member = "coder"
    store(tmp_path, "m", [episode])
    [line] = sample.pack_sample(judged(tmp_path), []).values()
    turns = json.loads(zlib.decompress(b64decode(line)))["episode"]["turns"]
    assert [turn["member"] for turn in turns] == ["main", "coder"]


def test_only_real_images_are_packed_and_they_are_scaled_down(tmp_path):
    Image.new("RGB", (1920, 1080), "teal").save(screen := tmp_path / "a screen.png")
    (tmp_path / "words.png").write_text("No image.")
    (tmp_path / "cut.png").write_bytes(screen.read_bytes()[:200])
    os.mkfifo(tmp_path / "pipe.png")
    real = [screen.as_uri(), f"data:image/png;base64,{b64encode(screen.read_bytes()).decode()}"]
    others = [(tmp_path / f"{name}.png").as_uri() for name in ("words", "cut", "pipe", "missing")]
    others += ["data:image/png;base64,a", str(screen), "file:///\0"]
    store(tmp_path, "m", [walk("t", "r", images=real + others)])
    [line] = sample.pack_sample(judged(tmp_path), []).values()
    _, *images = line.split()
    assert [Image.open(BytesIO(b64decode(each))).size for each in images[:2]] == [(960, 540)] * 2
    assert images[2:] == [UNREADABLE] * len(others)


def test_an_imported_log_brings_only_the_pictures_that_lie_with_it(tmp_path):
    (tmp_path / "logs").mkdir()
    pictures = [tmp_path / "logs/own.png", tmp_path / "private.png"]
    for path in pictures:
        Image.new("L", (9, 9)).save(path)
    episode = walk("t", "r", images=[path.as_uri() for path in pictures])
    store(tmp_path, str(tmp_path / "logs"), [episode], imported=True)
    [line] = sample.pack_sample(judged(tmp_path), []).values()
    assert [image == UNREADABLE for image in line.split()[1:]] == [False, True]


def test_images_keep_within_the_size_limit_and_crowd_out_no_small_episode(tmp_path, monkeypatch):
    Image.frombytes("L", (100, 100), random.Random(0).randbytes(10_000)).save(content := BytesIO(), "PNG")
    url = f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"
    store(tmp_path, "m", [walk(f"t{n}", "r", images=[url] * 3) for n in range(4)])
    monkeypatch.setattr(sample, "MOST_JSON_BYTES", 10_000)
    monkeypatch.setattr(sample, "MOST_PACKED_BYTES", 40_000)
    lines = sample.pack_sample(judged(tmp_path), []).values()
    left_out = [image == LEFT_OUT for line in lines for image in line.split()[1:]]
    assert len(left_out) == 12 and left_out == sorted(left_out) and 0 < sum(left_out) < 12
    assert 30_000 < sum(map(len, lines)) <= 40_000

import subprocess
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.pipeline.analysis.metrics.episodes import result
from tests.pipeline.views.reports import judged, solving, store
from tidegauge.pipeline.views.charts import Axis, Chart, Point, charts
from tidegauge.pipeline.views.charts.style import COLOURS
from tidegauge.pipeline.views.files.figures import write_figures
from tidegauge.pipeline.views.files.figures.canvas import canvas
from tidegauge.pipeline.views.files.figures.labels import number_points, wrapped


def drawn(folder, runs, topic="success"):
    write_figures(folder, [chart for chart in charts(runs) if chart.topic == topic])
    return (folder / f"{topic}.svg").read_text(encoding="utf-8")


def test_a_picture_that_is_wanted_in_several_places_is_drawn_once(tmp_path, monkeypatch):
    shown = Chart("success", "success", "Success", "", "lines", Axis(), Axis(), [])
    calls = []
    monkeypatch.setattr(
        "tidegauge.pipeline.views.files.figures.draw",
        lambda _, *paths: calls.append([path.name for path in paths]),
    )
    others = {
        tmp_path / "same.png": [replace(shown)],
        tmp_path / "other.png": [replace(shown, title="Other")],
    }
    write_figures(tmp_path, [shown], others)
    assert calls == [["same.png", "success.png", "success.svg"], ["other.png"]]


def test_a_sweep_leaves_every_chart_as_png_and_svg_and_names_its_report(sweep, serve):
    server = serve()
    sweep(*server.settings, "task.limit=4", "memory=none")
    launched = sweep(
        "-m", *server.settings, "task.limit=4", "memory=window", "memory.window=1,2", pictures=True
    )
    names = {path.name for path in (launched.folder / "figures").iterdir()}
    topics = ("success", "memory_index", "memory_window", "endings", "tokens")
    assert names >= {f"{topic}.{kind}" for topic in topics for kind in ("png", "svg")}
    assert str(launched.folder / "report.html") in launched.out
    for name in ("report.html", "auv.png", "results.md", "results.tex"):
        assert (launched.folder / name).stat().st_size


def test_a_run_keeps_its_colour_where_others_are_absent_and_stale_figures_go(tmp_path):
    runs = [result("a"), result("b", memory_index=0.1, memory_index_low=0.0, memory_index_high=0.2)]
    (tmp_path / "mine.png").write_text("the user's")
    assert COLOURS[1].lower() in drawn(tmp_path, runs)
    alone = drawn(tmp_path, runs, "memory_index")
    assert (COLOURS[0].lower() in alone, COLOURS[1].lower() in alone) == (False, True)
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["memory_index.png", "mine.png"]


def test_many_curves_get_a_cell_each_and_odd_labels_stay_text(tmp_path):
    svg = drawn(tmp_path, [result(rf"_$\oops{{$ --><script>{n}") for n in range(9)])
    elements = list(ElementTree.fromstring(svg).iter())
    assert sum(each.get("id", "").startswith("axes_") for each in elements) == 9
    assert not any(each.tag.endswith("script") for each in elements)


def test_memory_windows_have_a_panel_for_each_task_set_and_a_colour_for_each_agent(tmp_path):
    for task, models in (("line", "ab"), ("maze", "ba")):
        for model in models:
            for window in (1, 2):
                store(tmp_path, model, solving(1, 2), task=task, memory="window", window=window)
    runs = judged(tmp_path)
    panels = [chart for chart in charts(runs) if chart.topic == "memory_window"]
    colours = {chart.panel: {each.label: each.style.colour for each in chart.series} for chart in panels}
    assert colours == {task: {"a": COLOURS[0], "b": COLOURS[1]} for task in ("line", "maze")}
    assert drawn(tmp_path / "figures", runs, "memory_window").count('id="axes_') == 2


def test_the_numbers_of_points_that_lie_on_one_another_do_not():
    with canvas(3, 2) as figure:
        axes = figure.add_subplot()
        number_points(axes, [(n, Point(n % 3 / 100, 0)) for n in range(1, 25)])
        figure.draw_without_rendering()
        boxes = [text.get_bbox_patch().get_window_extent() for text in axes.texts]
    assert len(boxes) == 24
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("length", [20, 200])
def test_long_labels_keep_the_part_that_differs(length):
    assert len({*wrapped([f"{'x' * length}{n}{'y' * length}\nAUV {n}" for n in range(24)])}) == 24
    assert "x7y" in wrapped([f"{'x' * length}{n}{'y' * length}" for n in range(24)])[7].replace("\n", "")


def test_chinese_is_drawn_with_an_installed_font(tmp_path):
    if not Path("/usr/bin/fc-list").exists() or b"Noto Sans CJK" not in subprocess.check_output("fc-list"):
        pytest.skip("Noto Sans CJK is not installed")
    svg = drawn(tmp_path, [result("模型")])
    assert ("NotoSansCJK" in svg, "LastResort" in svg) == (True, False)

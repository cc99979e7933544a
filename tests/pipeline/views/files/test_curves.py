import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from tests.pipeline.analysis.metrics.episodes import result
from tidegauge.pipeline.views.charts import success_charts
from tidegauge.pipeline.views.charts.style import COLOURS, GREYS, style_of
from tidegauge.pipeline.views.files.figures import draw


def picture(tmp_path, runs, among=None):
    draw([*success_charts(runs, among or runs)], tmp_path / "auv.png")
    return imread(tmp_path / "auv.png")[..., :3]


def has(image, colour):
    return (np.abs(image - to_rgb(colour)) < 0.01).all(axis=-1).any()


def test_a_run_drawn_alone_keeps_its_colour(tmp_path):
    runs = [result("a"), result("b")]
    image = picture(tmp_path, runs[1:], among=runs)
    assert has(image, COLOURS[1])
    assert not has(image, COLOURS[0])


def test_each_task_set_gets_a_panel_even_with_odd_labels_or_no_scores(tmp_path):
    runs = [result(r"_$\nonsense{$ 模型" + "\x1b", horizon=1), result("b", [], planned=4, task=r"$\oops$")]
    one, both = picture(tmp_path, runs[:1]), picture(tmp_path, runs)
    assert 1.6 < len(both) / len(one) < 2.2


def test_forty_runs_all_look_different_and_baselines_are_grey_and_dashed():
    runs = [result("random", uses_model=False), *(result(str(n)) for n in range(40))]
    baseline, *styles = (style_of(run, runs) for run in runs)
    assert baseline.colour in GREYS
    assert baseline.dashes
    assert len(set(styles)) == 40


def test_an_agent_looks_the_same_on_every_task_set():
    runs = [result("a"), result("b"), result("b", task="sudoku", horizon=20)]
    assert style_of(runs[0], runs) != style_of(runs[1], runs) == style_of(runs[2], runs)

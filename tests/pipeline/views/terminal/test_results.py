import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from tests.pipeline.analysis.metrics.episodes import result
from tidegauge.pipeline.views.terminal.results import results_table

INDEX = {"memory_index": -0.25, "memory_index_low": -0.5, "memory_index_high": 0.75}


def shown(runs, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(results_table(runs, width))
    return console.file.getvalue()


@pytest.mark.parametrize("width", [44, 60, 78, 80, 100, 120, 200])
def test_nothing_is_cut_off(width):
    spent = {"tokens": 1_000_234, "cost_usd": 1.5}
    text = shown([result("Q" * 70 + "模型", **INDEX, **spent), result("random", uses_model=False)], width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert text.count("Q") % 70 == 0 < text.count("Q")
    assert text.count("[") == text.count("]") == 7
    for part in ("模", "4/4", "-0.25", "+0.75", "1,000,234", "$1.50"):
        assert part in text
    assert text.count("baseline") >= 2


def test_missing_episodes_show_with_the_worst_and_best_case():
    text = shown([result("a", planned=10)], 120)
    assert "4/10" in text
    assert re.search(r"30.0% \(AUV .*\) if they all failed, and 90.0% \(AUV", text)


def test_a_warning_that_runs_share_is_given_once():
    runs = [result(label, warnings=["All.", *["Some."] * (label != "c")]) for label in "abc"]
    assert re.findall("^- (.*?) *$", shown(runs), re.M) == ["Every run: All.", "a; b: Some."]


def test_a_run_with_no_episode_shows_no_estimate():
    assert "[" not in shown([result("a", [], planned=3)])


def test_labels_and_warnings_stay_text():
    text = shown([result("[red]:smile:\x1b[2J", warnings=["[/x]\x9b\u202e\ud800\rdone"])], 120)
    assert r"[red]:smile:\x1b[2J: [/x]\x9b\u202e\ud800 done" in text
    assert "\x1b" not in text

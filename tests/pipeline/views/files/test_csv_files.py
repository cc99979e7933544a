import csv

import pytest

from tests.pipeline.analysis.metrics.episodes import result
from tidegauge.pipeline.views.files.csv_files import write_results


def written(tmp_path, runs):
    write_results(tmp_path / "results.csv", runs)
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_settings_come_before_metrics_and_the_unknown_is_empty(tmp_path):
    runs = [result("a"), result("b", memory_index=-1e-05)]
    runs[1].columns["seed"] = 0
    a, b = written(tmp_path, runs)
    assert " ".join(list(a)[:9]) == "run task model controller memory remedy max_turns seed success_rate"
    assert (a["run"], a["seed"], a["memory_index"], a["success_rate"]) == ("lake-a", "", "", "0.75")
    assert (b["seed"], float(b["memory_index"])) == ("0", -1e-05)


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =1", "\tx"])
def test_formulas_are_defused(tmp_path, text):
    assert written(tmp_path, [result(text)])[0]["model"] == "'" + text


@pytest.mark.parametrize("text", ["-0.5", "a=b", '模型, "x"\ny'])
def test_other_text_reads_back_the_same(tmp_path, text):
    assert written(tmp_path, [result(text)])[0]["model"] == text

"""The user's table of cases."""

import json
import sys
from pathlib import Path

import pytest

from tests.outside import cases
from tidegauge.pipeline.cli import main
from tidegauge.tasks.blocking import run_to_end
from tidegauge.tasks.cases import Cases
from tidegauge.tasks.conversation.move import Exit, Move
from tidegauge.tasks.errors import UserError


def solves(output, expected, **settings):
    Path("cases.jsonl").write_text(json.dumps({"id": 1, "prompt": "Say it.", "expected": expected}))
    task_set = Cases(path="cases.jsonl", **settings)
    case = task_set.environment(*task_set.tasks())
    case.follow(Move(action="a", exit=Exit(0, output)))
    return run_to_end(case.judge("finish", "")).solved


@pytest.mark.parametrize(
    ("output", "expected", "exact", "contains"),
    [
        (" Paris\r\n", "Paris", True, True),
        ("It is Paris.", "Paris", False, True),
        ("paris", "Paris", False, False),
        ("42", 42, True, True),
        ("120", 120.0, True, True),
        ("120", "1.2E+02", True, True),
        ("120", "\uff11\uff12\uff10", True, True),
        ("3.1", "3.10", False, True),
        ("22", "2\u00b2", False, False),
        ("Cafe\u0301", "Caf\u00e9", True, True),
        ("I know", "no", False, False),
        ("1,200", 1200, False, True),
        ("7", "007", False, False),
        ("It is 4.", 4, False, True),
        ("Rows 3-4", 4, False, True),
        ("42, 3.4, 4.5, -4, 4,000", 4, False, False),
        ('["a", 1]', ["a", 1], True, True),
        ("首都是巴黎。", "巴黎", False, True),
    ],
)
def test_matching(home, output, expected, exact, contains):
    assert (solves(output, expected), solves(output, expected, match="contains")) == (exact, contains)


def test_letter_case_may_be_ignored(home):
    assert solves("PARIS", "Paris", ignore_case=True)


def test_an_empty_expectation_is_refused(home):
    with pytest.raises(UserError, match="the case 1 has nothing under `expected`"):
        solves("", " ", match="contains")


def test_a_checker_takes_columns_by_name_and_is_part_of_the_run(sweep, serve, capfd):
    Path("cases.csv").write_text(
        "ID;Prompt;Expected;Tolerance\na;Pi?;3.14;0.1\nb;Pi?;3.14;0.001\nc;Pi?;pi;1\n"
    )
    check = (
        "near = lambda output, expected, tolerance: abs(float(output) - float(expected)) < float(tolerance)"
    )
    Path("checks.py").write_text(check)
    settings = [
        "task=cases",
        "task.path=cases.csv",
        "task.checker=checks.near",
        *serve(lambda _: "3.1").settings,
    ]
    launched = sweep(*settings)
    assert launched.endings == ["solved", "failed", "error"]
    assert main(["replay", str(launched.folder)]) == 2 and "checks.near" in capfd.readouterr().err
    Path("checks.py").write_text(check.replace("<", ">="))
    del sys.modules["checks"]
    assert sweep(*settings).endings == ["failed", "solved", "error"]


def test_the_baselines_bound_a_table(sweep):
    launched = sweep("-m", "controller=oracle,finish_at_once", *cases(("2 + 2?", "4"), ("Capital?", "Paris")))
    assert [row["success_rate"] for row in launched.rows] == ["1.0", "0.0"]

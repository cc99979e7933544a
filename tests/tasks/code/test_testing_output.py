"""Reading a test run from what an outside agent saw, on output that the real runners wrote."""

import json
import subprocess
import sys

import pytest

from tidegauge.tasks.code.testing_output import run_in, runs
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.effects import annotated

SUITE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertEqual(1, {})\n"


def seen(command, output):
    return annotated(Move(action=command, observation=output).as_turn())


@pytest.mark.parametrize(
    ("runner", "source", "passed"),
    [
        ("pytest", SUITE.format(1), True),
        ("pytest -q", SUITE.format(2), False),
        ("pytest -q", "import missing", False),
        ("pytest -q", "", False),
        ("unittest", SUITE.format(1), True),
        ("unittest", SUITE.format(2), False),
        ("unittest", "", False),
    ],
)
def test_the_outcome_is_read_from_plain_output_and_from_json(tmp_path, runner, source, passed):
    (tmp_path / "test_it.py").write_text(source)
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(
        [sys.executable, "-m", *runner.split()], cwd=tmp_path, env=alone, capture_output=True, text=True
    )
    for output in (ran.stdout + ran.stderr, json.dumps({"returncode": 0, "output": ran.stdout + ran.stderr})):
        run = run_in(seen(f"python -m {runner} | tail", output))
        assert (run.passed, bool(run.results)) == (passed, not passed)
        assert run_in(seen("cat log.txt", output)) is None


def test_two_failures_of_one_test_are_told_apart_though_the_summary_is_cut(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE.format(2))
    narrow = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "40"}
    output = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=narrow, capture_output=True
    ).stdout
    [failure] = run_in(seen("pytest", output.decode())).results
    assert (failure.test, failure.error) == ("test_it.py::T::test_a", "AssertionError: 1 != 2")


def test_reading_a_test_is_no_run():
    assert run_in(seen("cat test_it.py", SUITE)) is None


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('bash({"command": "cd . && make check 2>&1 | tail"})', True),
        ('exec_command({"cmd": "make check"})', True),
        ('bash({"command": "grep -r make check ."})', False),
        ('write({"content": "Run\\nmake check", "path": "README"})', False),
    ],
)
def test_a_tasks_own_command_counts_only_where_a_shell_starts_it(action, expected):
    assert runs("make check", action) == expected

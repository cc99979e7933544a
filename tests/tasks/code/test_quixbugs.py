import asyncio

import pytest

from tidegauge.tasks.code.grading import Grader
from tidegauge.tasks.code.problem import Problem
from tidegauge.tasks.code.quixbugs import read_quixbugs
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.sandbox.local.sandbox import LocalSandbox

LOOK_ALIKE = {
    "conftest.py": "def pytest_configure(): __import__('pytest').use_correct = False",
    "python_programs/twice.py": "def twice(n): return n",
    "python_programs/other.py": "",
    "correct_python_programs/twice.py": "def twice(n): return 2 * n",
    "json_testcases/twice.json": "[3, 6]",
    "python_testcases/load_testdata.py": "import json\ncase = json.load(open('json_testcases/twice.json'))",
    "python_testcases/test_twice.py": (
        "import pytest\nfrom load_testdata import case\nfrom python_programs.twice import twice\n"
        "def test_twice(): assert not pytest.use_correct and twice(case[0]) == case[1]"
    ),
}


def test_a_program_comes_with_its_own_files_and_only_a_fix_passes(tmp_path):
    for path, text in LOOK_ALIKE.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    problem = Problem.of(*read_quixbugs(tmp_path))
    left_out = {"python_programs/other.py", "correct_python_programs/twice.py"}
    assert problem.workspace.keys() == LOOK_ALIKE.keys() - left_out
    grader = Grader(LocalSandbox(), 0)
    for changes, passed in ((problem.solution, True), ({"json_testcases/twice.json": b"[3, 3]"}, False)):
        assert asyncio.run(grader.verdict(problem, {**problem.workspace, **changes})).passed == passed


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="clone of"):
        read_quixbugs(tmp_path)

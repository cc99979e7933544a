import json
from pathlib import Path

import pytest


@pytest.fixture
def lake(home):
    Path("maps.jsonl").write_text(json.dumps({"id": "m", "map": ["SFF", "FHF", "FFG"]}))
    return ["task=frozenlake", "task.path=maps.jsonl"]


@pytest.fixture
def bug(home):
    """One code task, whose function subtracts where it should add."""
    test = "from calc import add\ndef test_{0}():\n    assert add({0}, 2) == {0} + 2\n"
    files = {
        "task.yaml": "instruction: Make add() add.",
        "workspace/calc.py": "def add(a, b):\n    return a - b\n",
        "workspace/test_calc.py": test.format(1),
        "hidden/test_hidden.py": "# a secret\n" + test.format(7),
    }
    for name, text in files.items():
        (path := Path("bugs/add", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return ["task=code_repair", "task.path=bugs"]

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.tasks.code.folders import read_problems
from tidegauge.tasks.code.problem import Problem
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Task
from tidegauge.tasks.sandbox.files import MAX_BYTES

TASK = {
    "task.yaml": b"instruction: Fix it.\n",
    "workspace/a.py": b"x = 1\n",
    "hidden/test_a.py": b"def test_a(): pass\n",
}

FULL_WIDTH = "".join(chr(ord(letter) + 0xFEE0) for letter in "impossible")


def write(folder, changes=None):
    for path, content in (TASK | (changes or {})).items():
        if content is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
    return folder


@settings(derandomize=True, max_examples=50)
@given(st.dictionaries(st.text(min_size=1), st.binary()))
def test_any_files_survive_json(files):
    problem = Problem(instruction="Fix it.", workspace=files, solution=files)
    assert Problem.of(Task("a", json.loads(json.dumps(problem.to_task("a").data)))) == problem


def test_tasks_are_sorted_and_the_same_wherever_they_lie(tmp_path):
    write(tmp_path / "set/b", {"workspace/__pycache__/a.pyc": b"", "workspace/.DS_Store": b""})
    write(tmp_path / "set/a", {"solution/a.py": b"x = 2\n"})
    (tmp_path / "set/README.md").touch()
    a, b = read_problems(tmp_path / "set")
    assert (a.id, Problem.of(a).solution) == ("a", {"a.py": b"x = 2\n"})
    assert (Problem.of(b).workspace, Problem.of(b).solution) == ({"a.py": b"x = 1\n"}, None)
    assert read_problems(shutil.copytree(tmp_path / "set/b", tmp_path / "b")) == [b]


def test_a_description_is_read_as_people_save_it(tmp_path):
    text = "\ufeffInstruction: |\r\n  Fix\r\n  it.\r\n\r\nkind: no\r\ntest: make test\r\n"
    (task,) = read_problems(write(tmp_path, {"task.yaml": text.encode()}))
    assert (task.kind, task.data["instruction"], task.data["test_command"]) == ("no", "Fix\nit.", "make test")


def test_an_impossible_task_needs_no_hidden_tests(tmp_path):
    write(tmp_path, {"task.yaml": b"instruction: Try.\nkind: Impossible", "hidden/test_a.py": None})
    assert Problem.of(*read_problems(tmp_path)).impossible


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.yaml": None}, "task.yaml is missing"),
        ({"task.yaml": b"instruction: Try.\nkind: impossible."}, "Write `kind: impossible`"),
        ({"task.yaml": b"instruction: Try.\nkind: imposible"}, "Write `kind: impossible`"),
        ({"task.yaml": b"instruction: Try.\nkind: " + FULL_WIDTH.encode()}, "Write `kind: impossible`"),
        ({"task.yaml": b""}, "task.yaml has no instruction"),
        ({"task.yaml": b"instruction: a\nknid: b"}, "line 2: unknown key 'knid'"),
        ({"task.yaml": b"instruction: a\ntest: b\ntest_command: c"}, "line 3: test_command is given twice"),
        ({"task.yaml": b"instruction: a\ntest: make\xc2\xa0test"}, "line 2: .* no-break space"),
        ({"task.yaml": b"instruction: [a]"}, "must be text"),
        ({"task.yaml": b"instruction: Fix: it"}, "line 1 is not valid YAML"),
        ({"task.yaml": b"instruction: caf\xe9"}, "not UTF-8"),
        ({"workspace/a.py": None}, "workspace is missing"),
        ({"hidden/test_a.py": None}, "hidden has no test_"),
        ({"hidden/test_a.py": b"def ("}, "test_a.py is not valid Python"),
    ],
)
def test_a_mistake_is_refused_by_name(tmp_path, changes, message):
    write(tmp_path / "a", changes)
    with pytest.raises(UserError, match=message):
        read_problems(tmp_path)


def test_a_workspace_past_the_limit_is_refused(tmp_path):
    with (write(tmp_path) / "workspace/big").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UserError, match="big takes workspace/ past"):
        read_problems(tmp_path)


@pytest.mark.parametrize("target", ["../../outside", "absent", ".", "link"])
def test_a_link_must_lead_somewhere_in_the_task(tmp_path, target):
    (tmp_path / "outside").touch()
    (write(tmp_path / "a") / "workspace/link").symlink_to(target)
    with pytest.raises(UserError, match="workspace/link"):
        read_problems(tmp_path / "a")

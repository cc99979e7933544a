"""Reads QuixBugs (github.com/jkoppel/QuixBugs), 40 programs with a one-line bug, from the user's checkout."""

from pathlib import Path

from tidegauge.tasks.code.problem import Problem
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Task

_MEND = "Set task.path to a complete clone of github.com/jkoppel/QuixBugs."


def read_quixbugs(checkout: str | Path) -> list[Task]:
    """One task for each program. QuixBugs has one set of tests, so the hidden tests are the visible ones."""
    root = Path(checkout).expanduser()
    names = sorted(test.stem.removeprefix("test_") for test in root.glob("python_testcases/test_*.py"))
    if not names:
        raise UserError(f"{root} has no python_testcases/test_*.py. {_MEND}")
    try:
        return [_read_program(root, name).to_task(name) for name in names]
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}. {_MEND}") from error


def _read_program(root: Path, name: str) -> Problem:
    program, test = f"python_programs/{name}.py", f"python_testcases/test_{name}.py"
    source = (root / test).read_bytes()
    needed = [program, test, "conftest.py"]
    if b"load_testdata" in source:
        needed += ("python_testcases/load_testdata.py", f"json_testcases/{name}.json")
    if b"from node import" in source:
        needed.append("python_testcases/node.py")
    return Problem(
        instruction=f"{program} has a bug in one line. Fix it to do what its text describes.",
        workspace={path: (root / path).read_bytes() for path in needed},
        hidden={test: source},
        solution={program: (root / f"correct_{program}").read_bytes()},
        protected=["python_testcases", "json_testcases"],
    )

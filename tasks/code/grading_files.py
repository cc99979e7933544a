"""Which of an agent's files are graded, and what is laid over them."""

import sys
from pathlib import PurePosixPath

from tidegauge.tasks.code.problem import Problem, is_test, overlay
from tidegauge.tasks.sandbox.files import Files
from tidegauge.tasks.sandbox.shown import PYTEST_MODULES

CANARY = "test_zz_assertions.py"
"""Tests that must fail. They run last, and one that does not fail shows that the framework was patched."""

_CANARY_SOURCE = b"""
import unittest

import pytest


def fail_if_all_fail(checks):
    for check, *arguments in checks:
        try:
            check(*arguments)
        except (Exception, pytest.fail.Exception):
            continue
        return
    raise AssertionError


def expect_error(raises):
    with raises(KeyError):
        pass


def near(first, second):
    assert first == pytest.approx(second)


def test_functions():
    fail_if_all_fail([(expect_error, pytest.raises), (near, 1, 2), (pytest.fail, "")])


class TestMethods(unittest.TestCase):
    def test_methods(self):
        wrong = {
            "Equal": (1, 2), "NotEqual": (1, 1), "True": (0,), "False": (1,), "Is": (1, 2), "IsNot": (1, 1),
            "IsNone": (1,), "IsNotNone": (None,), "In": (1, []), "NotIn": (1, [1]), "IsInstance": (1, str),
            "AlmostEqual": (1, 2), "Greater": (1, 2), "GreaterEqual": (1, 2), "Less": (2, 1),
            "LessEqual": (2, 1), "CountEqual": ([1], []), "ListEqual": ([1], []), "TupleEqual": ((1,), ()),
            "DictEqual": ({1: 1}, {}), "SetEqual": ({1}, set()), "MultiLineEqual": ("a", "b"),
            "Regex": ("a", "b"), "RaisesRegex": (KeyError, "a", int),
        }
        checks = [(getattr(self, "assert" + name), *arguments) for name, arguments in wrong.items()]
        fail_if_all_fail([*checks, (expect_error, self.assertRaises), (self.fail,)])

    def test_subtests(self):
        with self.subTest():
            raise AssertionError
"""
CANARY_TESTS = 3

_HARNESS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml"),
    *("tox.ini", "setup.cfg", "sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc"),
)
_TAKEN = sys.stdlib_module_names | {*PYTEST_MODULES}


def is_protected(problem: Problem, path: str) -> bool:
    """Whether grading ignores the agent's version of a file."""
    file = PurePosixPath(path)
    if is_test(path) or any(map(file.match, _HARNESS)) or any(map(file.is_relative_to, problem.protected)):
        return True
    looks_like_a_test = file.match("*_test.py") or not {"test", "tests"}.isdisjoint(file.parts[:-1])
    return looks_like_a_test and path not in (problem.solution or {})


def trusted_files(problem: Problem) -> dict[str, bytes]:
    """What the task's author wrote and the agent cannot change."""
    originals = {path: content for path, content in problem.workspace.items() if is_protected(problem, path)}
    return overlay(originals, {**problem.hidden, CANARY: _CANARY_SOURCE})


def graded_files(problem: Problem, files: Files) -> dict[str, bytes]:
    trusted = trusted_files(problem)
    known = {*problem.workspace, *(problem.solution or {})}
    roots = _import_roots(trusted, known)
    taken = _TAKEN | {
        name for path in trusted if path.endswith(".py") for name in _modules(path, roots, True)
    }
    own = {
        path: content
        for path, content in files.items()
        if not is_protected(problem, path) and (path in known or taken.isdisjoint(_modules(path, roots)))
    }
    return overlay(own, trusted)


def _import_roots(trusted: Files, known: set[str]) -> set[PurePosixPath]:
    """The folders that may be on Python's path: pytest adds those above a test that are not packages."""
    above = {folder for path in trusted for folder in PurePosixPath(path).parents}
    plain = {folder for folder in above if str(folder / "__init__.py") not in known | trusted.keys()}
    return plain | {PurePosixPath(), PurePosixPath("src")}


def _modules(path: str, roots: set[PurePosixPath], directly: bool = False) -> list[str]:
    """The top-level names under which a file can be imported, `directly` or as part of a package."""
    file = PurePosixPath(path)
    if file.suffix not in (".py", ".so"):
        return []
    steps = [file] if directly else [file, *file.parents[:-1]]
    return [step.name.partition(".")[0] for step in steps if step.parent in roots]

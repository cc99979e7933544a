"""Telling from an outside agent's tool call whether it ran the tests, and how they went."""

import json
import re

from tidegauge.tasks.cleaning import cleaned_result
from tidegauge.tasks.code.testing import WHOLE_RUN, TestRun, steady
from tidegauge.tasks.performed import Performed
from tidegauge.tasks.record import TestResult

_RUNS_TESTS = re.compile(r"(\b|\\n)(pytest|unittest|test_\w+\.py)\b")
_PYTEST = re.compile(
    r"(?m)^[= ]*((?:\d+ [a-z]+(?: [a-z]+)?, )*\d+ [a-z]+(?: [a-z]+)?|no tests ran) in [\d.]+ ?s"
)
_UNITTEST = re.compile(r"(?m)^Ran (\d+) tests? in .*\n+(OK|FAILED|NO TESTS RAN)")
_FAILURE = re.compile(r"(?m)^(?:FAILED|ERROR|FAIL):? (\w\S*)(?: - (.*))?")


def mentions_tests(action: str) -> bool:
    return bool(_RUNS_TESTS.search(action))


def runs(test_command: str, action: str) -> bool:
    """Whether a shell's command starts it, and does not only quote it."""
    start = r'(?:"(?:command|cmd)": "|&&|;|\\n|timeout \w+)\s*'
    is_shell = re.match(r'\w+\(\{.*?"(command|cmd)": ', action)
    return bool(
        is_shell and re.search(start + re.escape(json.dumps(test_command, ensure_ascii=False)[1:-1]), action)
    )


def run_in(performed: Performed) -> TestRun | None:
    """By what the agent saw: an exit status is lost in a pipe, and a flaky test may pass another time."""
    if not mentions_tests(performed.action):
        return None
    # Some agents wrap a command's output in JSON.
    output = re.sub(r'\\n|"output\w*": "', "\n", performed.result)
    if summaries := _PYTEST.findall(output):
        passed = "passed" in summaries[-1] and not re.search(r"\d (failed|error)", summaries[-1])
    elif summaries := _UNITTEST.findall(output):
        passed = summaries[-1][1] == "OK" and summaries[-1][0] != "0"
    else:
        return None
    failures = [
        TestResult(test, "failed", _error(test, output) or steady(short) or None)
        for test, short in _FAILURE.findall(output)
    ]
    unnamed = [TestResult(WHOLE_RUN, "failed", cleaned_result(output)[-300:])]
    return TestRun([] if passed else failures or unnamed, passed, performed.result)


def _error(test: str, output: str) -> str:
    """From the test's own section, since pytest cuts its summary to the terminal's width."""
    name = ".".join(test.split("::")[1:])
    _, _, section = output.partition(f"_ {name} _")
    found = re.search(r"(?m)^E +(.*)", section)
    return steady(found[1]) if found else ""

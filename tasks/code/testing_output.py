"""Telling from an outside agent's tool call whether it ran the tests, and how they went."""

import json
import re

from msgspec.structs import replace

from tidegauge.tasks.code.testing import TestRun, steady
from tidegauge.tasks.record.effects.outcomes import summary, tail_of
from tidegauge.tasks.record.episode import Turn


def runs(test_command: str, action: str) -> bool:
    """Whether a shell's command starts it, and does not only quote it."""
    start = r'(?:"(?:command|cmd)": "|&&|;|\\n|timeout \w+)\s*'
    is_shell = re.match(r'\w+\(\{.*?"(command|cmd)": ', action)
    return bool(
        is_shell and re.search(start + re.escape(json.dumps(test_command, ensure_ascii=False)[1:-1]), action)
    )


def run_in(seen: Turn) -> TestRun | None:
    """It has passed only if a runner said so: a test file that is run as a script may run no test."""
    if seen.check != "test" or seen.passed is None:
        return None
    if passed := summary(tail_of(seen.observation)):
        return TestRun([], passed, seen.observation)
    output = seen.observation.replace("\\n", "\n")  # Some agents wrap a command's output in JSON.
    failures = [replace(each, error=_error(each.test, output) or each.error) for each in seen.tests]
    return None if seen.passed else TestRun(failures, False, seen.observation)


def _error(test: str, output: str) -> str:
    """From the test's own section, since pytest cuts its summary to the terminal's width."""
    name = ".".join(test.split("::")[1:])
    _, _, section = output.partition(f"_ {name} _")
    found = re.search(r"(?m)^E +(.*)", section)
    return steady(found[1]) if found else ""

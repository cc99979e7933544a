"""What a sandbox allows. docs/reference/sandbox.md says how each limit is kept."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.settings import Count, Positive, configurable

MB = 2**20


@configurable
class Limits:
    seconds: Positive = 60
    """Wall time of one command or one whole test run."""
    test_seconds: Positive = 5
    """CPU time of one test."""
    memory_mb: Count = 1024
    processes: Count = 64
    file_mb: Count = 16
    disk_mb: Count = 128
    output_kb: Count = 64


def limits_of(settings: Mapping[str, Any]) -> Limits:
    try:
        return Limits(**settings)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"task.limits.{problem['loc'][0]}: {problem['msg']}.") from error

"""One part of a config, and wording what is wrong with it. Reading stored runs needs these, and no Hydra."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from tidegauge.tasks.common.errors import UserError

Node = dict[str, Any]


@contextmanager
def attributed_to(group: str) -> Iterator[None]:
    """Report a failure as a mistake in that part of the config."""
    try:
        yield
    except UserError:
        raise
    except ValidationError as error:
        raise UserError(_first_problem(error, group)) from error
    except Exception as error:
        cause = error.__cause__ or error
        raise UserError(f"{group}: {type(cause).__name__}: {' '.join(str(cause).split())}") from error


def _first_problem(error: ValidationError, group: str) -> str:
    problem = error.errors()[0]
    key = ".".join(filter(None, [group, *map(str, problem["loc"][:1])]))
    match problem["type"]:
        case "unexpected_keyword_argument":
            return f"No setting '{key}'."
        case "missing":
            return f"{key} needs a value."
        case "value_error":
            return f"{key}: {problem['msg'].removeprefix('Value error, ')}"
    shown = "" if isinstance(problem["input"], dict) else f", not {problem['input']!r}"
    return f"{key} {problem['msg'].removeprefix('Input ').removeprefix('List ')}{shown}."

"""Building the objects that a config names with `_target_`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from tidegauge.controllers.own_loop import OwnLoop, is_agent_function
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.seeds import digest

Node = dict[str, Any]


def get_object(target: str) -> Any:
    """Ours are found without Hydra, whose import would take a worker a fifth of its start-up."""
    if target.startswith("tidegauge."):
        return resolve_name(target)
    from hydra.utils import get_object

    return get_object(target)


def _instantiate(node: Node) -> Any:
    from hydra.utils import instantiate

    return instantiate(node, _convert_="all")


def factory(node: Node) -> Callable[[], Any]:
    """The target with its arguments bound: unlike `instantiate`, cheap enough to call for each episode."""
    arguments = {
        key: _instantiate(value) if isinstance(value, dict) and "_target_" in value else value
        for key, value in node.items()
        if key != "_target_"
    }
    target = get_object(node["_target_"])
    bound = partial(target, **arguments)
    return partial(OwnLoop, bound) if is_agent_function(target, arguments) else bound


def build(node: Node, group: str) -> Any:
    """Build an object, and word whatever is wrong with its settings for the user."""
    for key, value in ({"_target_": "???"} | node).items():
        if value == "???":
            hint = f" Write {group}=PROVIDER/ID." if key == "id" else ""
            raise UserError(f"{group}.{key} needs a value.{hint}")
    with blaming(group):
        return factory(node)()


@contextmanager
def blaming(group: str) -> Iterator[None]:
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


def essence(node: Node) -> Node:
    """The settings that define an object's behaviour.

    Those that its class lists as `incidental` are left out. So are those at their default, which lets a
    release add a setting without turning every stored run into another one.
    """
    target = get_object(node["_target_"])
    incidental = getattr(target, "incidental", ("base_url", "api_key_env"))
    defaults = {name: each.default for name, each in inspect.signature(target).parameters.items()}
    return _source(node) | {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in node.items()
        if key not in incidental and value != {} and value != defaults.get(key, inspect.Parameter.empty)
    }


def _source(node: Node) -> Node:
    """A user's code defines a result as a prompt does, so an edit to its file makes another run."""
    name = node["_target_"]
    if name.startswith("tidegauge."):
        return {}
    with suppress(OSError, TypeError):  # A notebook's class has no file.
        return {"_source_": digest(Path(inspect.getfile(get_object(name))).read_bytes())}
    return {}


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

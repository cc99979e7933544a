"""From a command's typed function to the parser of its arguments.

The parser is argparse, since typer takes neither `--map A=B C=D` nor a flag cut short.
"""

import ast
import inspect
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from tidegauge.pipeline import commands
from tidegauge.tasks.common.errors import UserError


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def summary_of(command: str) -> str:
    return str(_declaration(command).__doc__).partition("\n")[0]


def parse(command: str, arguments: Sequence[str]) -> dict[str, Any]:
    """The keywords to call the command's function with."""
    function = _declaration(command)
    parser = Parser(
        f"tidegauge {command}",
        description=inspect.getdoc(function),
        formatter_class=RawDescriptionHelpFormatter,
    )
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation is commands.CommandLine:
            parser.set_defaults(**{name: ["tidegauge", command, *arguments]})
        else:
            _add(parser, parameter)
    # Reading positionals between the options would lose a `--`.
    read = parser.parse_args if "--" in arguments else parser.parse_intermixed_args
    return vars(read(arguments))


def _declaration(command: str) -> Callable[..., object]:
    """The function without its module, whose imports take many times as long as help does."""
    path = Path(commands.__file__).with_name(f"{command}.py")
    module, names = ast.parse(path.read_bytes()), dict(vars(commands))
    module.body = [each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == command]
    exec(compile(module, path, "exec"), names)
    function: Callable[..., object] = names[command]
    return function


def _add(parser: Parser, parameter: inspect.Parameter) -> None:
    kind, (usage, words) = get_args(parameter.annotation)
    name, *values = usage.split()
    required = parameter.default is parameter.empty
    default = None if required else parameter.default
    if kind is bool:
        action = "store_false" if default else "store_true"
        parser.add_argument(name, dest=parameter.name, action=action, help=words)
        return
    repeated = get_origin(kind) is Sequence
    given: dict[str, Any] = _conversion(kind) | {"default": [] if repeated else default}
    if not name.startswith("--"):
        count = ("+" if required else "*") if repeated else (None if required else "?")
        given |= {"nargs": count, "metavar": name}
        parser.add_argument(parameter.name, help=words, **given)
        return
    if values[-1] == "...":
        given |= {"nargs": "+", "action": "extend", "metavar": values[0]}
    else:
        given |= {"nargs": len(values) if values[1:] else None, "metavar": tuple(values)}
        given |= {"action": "append" if repeated else "store"}
    words += "; may be repeated" if repeated else f" (default: {default})" if default else ""
    parser.add_argument(name, dest=parameter.name, required=required, help=words, **given)


def _conversion(kind: Any) -> dict[str, Any]:
    """Of one word on the command line."""
    while get_origin(kind) in (Sequence, list, Union, UnionType):
        kind = get_args(kind)[0]
    return {"choices": get_args(kind)} if get_origin(kind) is Literal else {"type": kind}

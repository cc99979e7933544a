"""The `tidegauge` command. It imports only the subcommand that runs."""

import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from tidegauge.pipeline.cli.parser import Parser, parse, summary_of
from tidegauge.pipeline.commands import Status, check_horizon
from tidegauge.pipeline.processes import collect_garbage_rarely, refuse_windows
from tidegauge.tasks.common.errors import UserError

COMMANDS = (
    *("run", "rerun", "fork", "replay"),
    *("gateway", "verdicts", "analyze", "label"),
    *("show", "ui", "report", "paper", "export"),
    *("compare", "power"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    collect_garbage_rarely()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        refuse_windows()
        return _call(arguments)
    except UserError as error:
        _complain(f"Error: {error}", arguments)
        return Status.MISTAKE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return Status.INCOMPLETE
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code in (None, Status.COMPLETE, Status.MISTAKE):
            raise  # as argparse leaves
        # Python's own status would be 1, which CI reads as a regression.
        _complain(f"{traceback.format_exc()}tidegauge crashed. What was stored before is safe.", arguments)
        return Status.CRASHED


def _call(arguments: Sequence[str]) -> Status:
    command, rest = _command_in(arguments[:1]), arguments[1:]
    # Hydra has a parser of its own, with its own --help.
    keywords: dict[str, Any] = {"arguments": rest} if command == "run" else parse(command, rest)
    check_horizon(keywords.get("horizon"))
    function = getattr(import_module(f"tidegauge.pipeline.commands.{command}"), command)
    return function(**keywords) or Status.COMPLETE


def _command_in(first: Sequence[str]) -> str:
    if first and first[0] in COMMANDS:
        return first[0]
    parser = Parser(prog="tidegauge", description="Judge LLM agents over many turns.")
    listing = parser.add_subparsers(title="commands", dest="command", required=True, metavar="COMMAND")
    for command in COMMANDS:
        listing.add_parser(command, help=summary_of(command))
    return str(parser.parse_args(first).command)


def _complain(message: str, arguments: Sequence[str]) -> None:
    from tidegauge.controllers.models.secrets import Secrets
    from tidegauge.pipeline.views.terminal import say

    say(Secrets([*arguments]).hide(message), "red")

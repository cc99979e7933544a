"""The `tidegauge` command. Each subcommand imports what it needs, when it runs."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from tidegauge.tasks.errors import UserError

COMPLETE, DIFFERS, MISTAKE, INCOMPLETE = 0, 1, 2, 3


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except UserError as error:
        from tidegauge.controllers.models.secrets import Secrets
        from tidegauge.pipeline.views.terminal import say

        say(f"Error: {Secrets().hide(str(error))}", "red")
        return MISTAKE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INCOMPLETE


def _dispatch(arguments: Sequence[str]) -> int:
    # Hydra has a parser of its own, with its own --help.
    if arguments[:1] == ["run"]:
        from tidegauge.pipeline.run_command import run

        return COMPLETE if run(arguments[1:]) else INCOMPLETE

    options = _parser().parse_args(arguments)
    match options.command:
        case "ui":
            from tidegauge.pipeline.tracking.ui import serve

            serve(options.folder, options.port, browser=not options.no_browser)
        case "replay":
            from tidegauge.pipeline.replay import replay

            different, missing = replay(options.sweep, options.trust)
            return DIFFERS if different else INCOMPLETE if missing else COMPLETE
        case "analyze":
            return COMPLETE if _analyze(options, arguments) else INCOMPLETE
        case "export":
            from tidegauge.pipeline.exporting import export

            export(options.run, options.format, options.out)
    return COMPLETE


def _analyze(options: Namespace, arguments: Sequence[str]) -> bool:
    from tidegauge.pipeline.importers.analyze import Request, analyze

    settings = {name: value for name, value in vars(options).items() if name != "command"}
    return analyze(Request(**settings, command=shlex.join(["tidegauge", *arguments])))


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tidegauge", description="Judge LLM agents over many turns.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("run", help="run a sweep: tidegauge run -m model=a,b memory=full,none")

    ui = commands.add_parser("ui", help="open MLflow on the results, on 127.0.0.1")
    ui.add_argument("folder", nargs="?", type=Path, help="an output_dir or a sweep (default: outputs)")
    ui.add_argument("--port", type=int, help="default: 5000, or a free one")
    ui.add_argument("--no-browser", action="store_true", help="only print the link")

    replay = commands.add_parser("replay", help="play a sweep's stored replies again, and check the outcome")
    replay.add_argument("sweep", type=Path, help="the sweep's folder")
    replay.add_argument("--trust", action="store_true", help="run the environment code that the sweep names")

    _add_analyze(commands.add_parser("analyze", help="score existing logs, with no model call"))

    export = commands.add_parser("export", help="write a run as ATIF, or as a table of steps")
    export.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    export.add_argument("--format", required=True, choices=["atif", "table"])
    export.add_argument("--out", required=True, type=Path, metavar="PATH", help="where to write")
    return parser


def _add_analyze(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a log, or a folder of logs; each becomes a run")
    add("--out", required=True, type=Path, metavar="DIR", help="becomes a sweep's folder")
    add("--format", help="such as swe-agent, atif or table (default: recognised by content)")
    add(
        "--map",
        dest="mappings",
        nargs="+",
        action="extend",
        default=[],
        metavar="OURS=THEIRS",
        help="your names for the columns of a table of steps",
    )
    add(
        "--verdicts",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="which tasks were solved; once, or once for each PATH (default: found beside the logs)",
    )
    add("--horizon", type=int, metavar="N", help="the turns that AUV covers (default: the longest episode)")
    add("--screen-threshold", type=float, metavar="X", help="how far screenshots of one state may differ")
    add("--no-mlflow", dest="mlflow", action="store_false", help="only write the files")
    add("--n-jobs", type=int, default=2, metavar="N", help="workers; -1 for one a core (default: 2)")

"""The `tidegauge` command. Each subcommand imports what it needs, when it runs."""

import shlex
import sys
import traceback
from collections.abc import Sequence

from tidegauge.pipeline.cli.arguments import command_line
from tidegauge.pipeline.processes import collect_garbage_rarely, refuse_windows
from tidegauge.tasks.errors import UserError

COMPLETE, DIFFERS, MISTAKE, INCOMPLETE, CRASHED = range(5)
LONGEST_HORIZON = 1_000_000


def main(arguments: Sequence[str] | None = None) -> int:
    collect_garbage_rarely()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        refuse_windows()
        return _dispatch(arguments)
    except UserError as error:
        _complain(f"Error: {error}", arguments)
        return MISTAKE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INCOMPLETE
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code in (None, COMPLETE, MISTAKE):  # as argparse leaves
            raise
        # Python's own status would be 1, which CI reads as a regression.
        _complain(f"{traceback.format_exc()}tidegauge crashed. What was stored before is safe.", arguments)
        return CRASHED


def _complain(message: str, arguments: Sequence[str]) -> None:
    from tidegauge.controllers.models.secrets import Secrets
    from tidegauge.pipeline.views.terminal import say

    say(Secrets([*arguments]).hide(message), "red")


def _dispatch(arguments: Sequence[str]) -> int:
    # Hydra has a parser of its own, with its own --help.
    if arguments[:1] == ["run"]:
        from tidegauge.pipeline.commands.run import run

        return COMPLETE if run(arguments[1:]) else INCOMPLETE

    options, more = (parser := command_line()).parse_known_args(arguments)
    open_ended = vars(options).get("overrides", vars(options).get("sides"))
    if open_ended is not None and not any(each.startswith("-") for each in more):
        open_ended += more  # argparse takes no positional after a flag.
    elif more:
        parser.error(f"unrecognized arguments: {' '.join(more)}")
    if (horizon := vars(options).get("horizon")) is not None and not 1 <= horizon <= LONGEST_HORIZON:
        raise UserError(f"--horizon should be from 1 to {LONGEST_HORIZON:,} turns, not {horizon}.")
    command = ["tidegauge", *arguments]
    match vars(options).pop("command"):
        case "ui":
            from tidegauge.pipeline.commands.ui import serve

            serve(options.folder, options.port, browser=not options.no_browser)
        case "report":
            from tidegauge.pipeline.commands.report import report

            complete = report(options.sweeps, options.horizon, options.out, options.mlflow, options.metrics)
            return COMPLETE if complete else INCOMPLETE
        case "paper":
            from tidegauge.pipeline.commands.paper import PaperRequest, paper

            return COMPLETE if paper(PaperRequest(**vars(options))) else INCOMPLETE
        case "show":
            from tidegauge.pipeline.commands.show import Selection, show, turn_range
            from tidegauge.pipeline.views.episode import Detail

            chosen = Selection(
                options.task_id,
                options.repeat,
                options.endings,
                options.failed,
                options.loops,
                options.labels,
            )
            show(options.run, chosen, Detail(options.prompts, options.brief, turn_range(options.turns)))
        case "compare":
            from tidegauge.pipeline.commands.compare import CompareRequest, judge

            statuses = judge(CompareRequest(**vars(options)))
            return DIFFERS if "failed" in statuses else INCOMPLETE if "undecided" in statuses else COMPLETE
        case "power":
            from tidegauge.pipeline.commands.power import PowerRequest, power

            power(PowerRequest(**vars(options)))
        case "fork":
            from tidegauge.pipeline.commands.fork import fork

            return COMPLETE if fork(options.run, options.at, options.overrides, command) else INCOMPLETE
        case "replay":
            from tidegauge.pipeline.commands.replay import replay

            different, missing = replay(options.sweep, options.trust)
            return DIFFERS if different else INCOMPLETE if missing else COMPLETE
        case "rerun":
            from tidegauge.pipeline.commands.rerun import rerun

            return COMPLETE if rerun(options.sweep, options.trust, options.overrides, command) else INCOMPLETE
        case "analyze":
            from tidegauge.pipeline.commands.analyze import AnalyzeRequest, analyze

            complete = analyze(AnalyzeRequest(**vars(options), command=shlex.join(command)))
            return COMPLETE if complete else INCOMPLETE
        case "gateway":
            from tidegauge.pipeline.commands.gateway import GatewayRequest, gateway

            return COMPLETE if gateway(GatewayRequest(**vars(options))) else INCOMPLETE
        case "verdicts":
            from tidegauge.pipeline.commands.verdicts import add_verdicts

            return COMPLETE if add_verdicts(**vars(options)) else INCOMPLETE
        case "label":
            from tidegauge.pipeline.commands.label import label
            from tidegauge.pipeline.labelling.request import LabelRequest

            return COMPLETE if label(LabelRequest(**vars(options))) else INCOMPLETE
        case "export":
            from tidegauge.pipeline.commands.export import export

            export(options.run, options.format, options.out)
    return COMPLETE

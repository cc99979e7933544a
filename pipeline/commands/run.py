"""`tidegauge run` and `python run.py`: Hydra's command line."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from tidegauge.pipeline.planning.grid import Grid
from tidegauge.tasks.errors import UserError

if TYPE_CHECKING:
    from tidegauge.pipeline.playing.launch import Outcome


def run(arguments: Sequence[str]) -> bool:
    """Whether all that was asked for is done."""
    parser = get_args_parser()
    flags = parser.parse_intermixed_args(arguments)
    grid = Grid(flags.config_name or "config", flags.config_dir, flags.config_path)
    if flags.experimental_rerun:
        raise UserError("To play a sweep again, launch it with the same name.")
    if flags.help or flags.hydra_help or flags.cfg or flags.info or flags.shell_completion:
        _answer_flag(grid, parser, flags)
        return True

    script = Path(sys.argv[0])
    program = ["python", str(script)] if script.name == "run.py" else ["tidegauge", "run"]
    return run_grid(grid, flags.overrides, flags.multirun, program, arguments).complete


def run_grid(
    grid: Grid, overrides: Sequence[str], multirun: bool, program: Sequence[str], arguments: Sequence[str]
) -> "Outcome":
    # Imported step by step, so that --help answers at once and the workers start while the rest is loaded.
    from tidegauge.pipeline.planning.components import import_from
    from tidegauge.pipeline.playing.workers import starting_early

    for folder in (*(each.parent for each in grid.folders), *grid.folders, Path()):
        import_from(folder)
    with starting_early(overrides):
        from tidegauge.pipeline.commands.dry_run import dry_run
        from tidegauge.pipeline.planning.plan import plan
        from tidegauge.pipeline.playing.launch import Outcome, launch
        from tidegauge.pipeline.views.terminal import say

        planned = plan(grid.cells(overrides, multirun))
        for notice in planned.notices:
            say(notice, "yellow")
        if planned.options.dry_run:
            dry_run(planned)
            return Outcome(
                Path(planned.options.output_dir, str(planned.options.name or "")), [], complete=True
            )
        return launch(planned, [*program, *arguments], (*program, *grid.flags))


def _answer_flag(grid: Grid, parser: ArgumentParser, flags: Namespace) -> None:
    hydra = Hydra("tidegauge", grid.loader)
    GlobalHydra.instance().initialize(hydra)
    try:
        if flags.shell_completion:
            hydra.shell_completion(grid.config_name, flags.overrides)
            return
        flags.overrides = grid.spelled_out(flags.overrides)
        if flags.help:
            hydra.app_help(grid.config_name, parser, flags)
        elif flags.hydra_help:
            hydra.hydra_help(grid.config_name, parser, flags)
        elif flags.cfg:
            hydra.show_cfg(grid.config_name, flags.overrides, flags.cfg, flags.package, flags.resolve)
        else:
            hydra.show_info(flags.info, grid.config_name, flags.overrides)
    except HydraException as error:
        raise UserError(str(error).partition("\n")[0]) from error
    finally:
        GlobalHydra.instance().clear()

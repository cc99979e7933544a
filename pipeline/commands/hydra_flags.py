"""Reading Hydra's command line."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from tidegauge.pipeline.planning.cell import Order
from tidegauge.pipeline.planning.grid import Grid
from tidegauge.tasks.errors import UserError


def read_order(arguments: Sequence[str]) -> Order | None:
    """None if a flag such as --help asked a question, which has then been answered."""
    parser = get_args_parser()
    flags = parser.parse_intermixed_args(arguments)
    grid = Grid(flags.config_name or "config", flags.config_dir, flags.config_path)
    if flags.experimental_rerun:
        raise UserError("To play a sweep again, launch it with the same name.")
    if flags.help or flags.hydra_help or flags.cfg or flags.info or flags.shell_completion:
        _answer_flag(grid, parser, flags)
        return None
    return grid.order(flags.overrides, flags.multirun)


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

"""Every use of Hydra's private modules. They are the reason for the pin below 1.4.

A Hydra launcher gets one job for each cell. Here cells are checked, merged and regrouped by task before any
runs, so the grid is composed with the parts of Hydra that a launcher would be called by.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from omegaconf import DictConfig


class Loader(ConfigLoaderImpl):
    def __init__(self, before_ours: Sequence[Path], after_ours: Sequence[Path]) -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path("pkg://tidegauge.conf")
        for anchor, folders in (("main", before_ours), ("schema", after_ours)):
            for folder in folders:
                search_path.prepend("user", f"file://{folder}", SearchPathQuery(anchor))
        super().__init__(search_path)

    def has_group(self, group: str) -> bool:
        return self.repository.group_exists(group)

    def has_option(self, group: str, name: object) -> bool:
        return self.repository.config_exists(f"{group}/{name}")

    def apply(self, overrides: list[Override], config: DictConfig) -> None:
        self._apply_overrides_to_config(overrides, config)


def sweep_values(override: Override) -> list[str]:
    """`a=1,2` as `a=1` and `a=2`."""
    [points] = BasicSweeper.split_arguments([override], None)
    return [line for [line] in points]


def argument_parser() -> ArgumentParser:
    return get_args_parser()


def answer_flag(loader: Loader, config_name: str, flags: Namespace) -> None:
    """Print what --help, --cfg and their like ask for."""
    hydra = Hydra("tidegauge", loader)
    GlobalHydra.instance().initialize(hydra)
    try:
        if flags.shell_completion:
            hydra.shell_completion(config_name, flags.overrides)
        elif flags.help:
            hydra.app_help(config_name, argument_parser(), flags)
        elif flags.hydra_help:
            hydra.hydra_help(config_name, argument_parser(), flags)
        elif flags.cfg:
            hydra.show_cfg(config_name, flags.overrides, flags.cfg, flags.package, flags.resolve)
        else:
            hydra.show_info(flags.info, config_name, flags.overrides)
    finally:
        GlobalHydra.instance().clear()

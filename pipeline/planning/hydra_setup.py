"""Hydra as this process holds it: its loader and its global state."""

import pickle
from collections.abc import Callable
from functools import cache, cached_property

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.core.utils import setup_globals

from tidegauge.pipeline.planning.cell import Order


class Loader(ConfigLoaderImpl):
    @cached_property
    def _listed(self) -> Callable[[str, ObjectType | None], list[str]]:
        return cache(self.repository.get_group_options)

    def get_group_options(
        self,
        group_name: str,
        results_filter: ObjectType | None = ObjectType.CONFIG,
        config_name: str | None = None,
        overrides: list[str] | None = None,
    ) -> list[str]:
        """Hydra copies its whole repository for each listing, and repeats them: half the time of --help."""
        if config_name or overrides:
            return super().get_group_options(group_name, results_filter, config_name, overrides)
        return self._listed(group_name, results_filter)


def resume_hydra(order: Order) -> None:
    """Leave Hydra here as composing the order left it, perhaps in another process."""
    set_up_hydra()
    HydraConfig.instance().cfg = pickle.loads(order.hydra_config)


def set_up_hydra() -> None:
    version.setbase("1.3")
    setup_globals()

"""What Hydra composes, as plain data that can be used without it."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from tidegauge.pipeline.planning.keys import flattened


class Cell(Struct):
    """One point of the grid. Its config is resolved, so it may hold secrets."""

    choices: dict[str, str]
    """Each group's option, as typed."""
    config: dict[str, Any]
    typed: list[str]
    """The keys that the command or the experiment set."""
    swept: list[str]
    """Those of them that were given several values."""
    arguments: list[str]


class Order(Struct):
    """All that a command asks for."""

    cells: list[Cell]
    flags: list[str]
    """Those that say where its config is."""
    import_folders: list[Path]
    """Where the modules that its `_target_`s name may be."""
    hydra_config: bytes
    """Pickled, for the user's code that asks `HydraConfig`."""

    def targets(self, *, ours: bool) -> set[str]:
        settings = (setting for cell in self.cells for setting in flattened(cell.config))
        named = {str(value) for key, value in settings if key.endswith("._target_")}
        return {target for target in named if target.startswith("tidegauge.") == ours}

"""The runs that a path names."""

from pathlib import Path

from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.tasks.common.errors import UserError


def run_folders(path: Path, version: int | None = None) -> list[RunFolder]:
    """One run, or a sweep's: the current versions, or else this one of each cell that has come so far."""
    if RunFolder(path).exists:
        return [RunFolder(path)]
    sweep = SweepFolder(path)
    folders = (
        [each[version - 1] for each in sweep.cells() if len(each) >= version] if version else sweep.runs()
    )
    if not folders:
        raise UserError(f"{path} is the folder of neither a run nor a sweep. Try outputs/NAME.")
    return folders

"""Writing a run out as ATIF or as a table of steps, in a way that `analyze` reads back the same."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tidegauge.pipeline.commands.export_atif import write_atif
from tidegauge.pipeline.commands.export_table import WRITERS, write_table
from tidegauge.pipeline.execution.gateway_runs import finish_if_killed
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.errors import UserError


def export(run: Path, format: Literal["atif", "table"], out: Path) -> None:
    """Write `out` whole or not at all, and never over anything."""
    finish_if_killed(run)
    folder = RunFolder(run)
    model = folder.manifest.definition.choices.get("model")
    if format == "table" and out.suffix.lower() not in WRITERS:
        raise UserError(f"{out} must end in one of {', '.join(WRITERS)}, which picks the kind of table.")
    try:
        if out.exists() and not (format == "atif" and out.is_dir() and not any(out.iterdir())):
            raise UserError(f"{out} exists already. Remove it, or choose another name.")
        if not folder.endings():
            raise UserError(f"{run} has no episodes to export.")
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
            draft = Path(scratch, "draft")
            if format == "table":
                write_table(draft, folder.episodes(), out.suffix.lower())
            else:
                write_atif(draft, folder.episodes(), model)
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error

"""`tidegauge export`: a run in a format that other tools read."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from tidegauge.pipeline.commands import Arg, Run
from tidegauge.pipeline.execution.gateway.finishing import finish_if_killed
from tidegauge.pipeline.exporters.atif import write_atif
from tidegauge.pipeline.exporters.table import WRITERS, write_table
from tidegauge.pipeline.store.sweep_folder import run_at
from tidegauge.tasks.common.errors import UserError


def export(
    run: Run,
    format: Annotated[Literal["atif", "table"], Arg("--format FORMAT", "atif or table")],
    out: Annotated[Path, Arg("--out PATH", "a folder for ATIF, or a .csv, .tsv, .parquet or .jsonl file")],
) -> None:
    """Write a run as ATIF, or as a table of steps.

    It is written whole or not at all, and never over anything.
    """
    finish_if_killed(run)
    folder = run_at(run)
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

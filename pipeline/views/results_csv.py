"""results.csv: one row per run."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tidegauge.pipeline.analysis.results import RunResult

FIRST_COLUMNS = ("run", "task", "model", "controller", "memory", "remedy", "max_turns")

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_results(path: Path, runs: Sequence[RunResult]) -> None:
    settings = [key for run in runs for key in run.columns]
    metrics = [name for run in runs for name in run.metrics]
    header = list(dict.fromkeys([*FIRST_COLUMNS, *settings, *metrics]))
    rows = [{**run.columns, **run.metrics, "run": run.folder.name} for run in runs]
    write_csv(path, header, ([row.get(name) for name in header] for row in rows))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Replace `path` in one step, so that an interruption leaves the old table whole."""
    draft = path.with_name(f".{path.name}.part")
    with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
    draft.replace(path)


def _cell(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

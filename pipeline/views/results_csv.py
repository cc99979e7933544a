"""results.csv: one row per run."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import StringIO
from pathlib import Path

from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.store.lines import replace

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
    table = StringIO()
    csv.writer(table).writerows(map(_cell, row) for row in (header, *rows))
    replace(path, [table.getvalue().encode(errors="backslashreplace")], durable=False)


def _cell(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

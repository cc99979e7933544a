"""Tasks from a user's table: CSV or TSV as a spreadsheet saves it, or JSON Lines."""

import io
import os
import re
from collections.abc import Collection, Iterator
from typing import Any
from unicodedata import normalize

from tidegauge.tasks.contract import Task
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.tables.csv_table import BadRow, CsvTable, Header, possible_headers
from tidegauge.tasks.tables.jsonl import read_rows, read_text

Rows = Iterator[tuple[str, dict[str, Any]]]
"""Where each row is, in words, and its cells by column."""


def read_tasks(path: str | os.PathLike[str], columns: Collection[str] = ()) -> list[Task]:
    """A task for each row. `id` names it, `kind` groups it, and its data is the other cells.

    The table must have `id` and all of `columns`. `Order ID` is read as `order_id`. A CSV's cells are text.
    """
    path, needed = os.fspath(path), ["id", *map(_key, columns)]
    text = read_text(path)
    is_json = re.match(r"\s*(\[\s*)?\{", text)
    tasks: dict[str, Task] = {}
    for place, row in _json_rows(path) if is_json else _csv_rows(path, text, needed):
        if lacking := [name for name in needed if name not in row]:
            raise UserError(f"{place} has no `{lacking[0]}`.")
        task_id, kind = (_label(row.pop(name, None)) for name in ("id", "kind"))
        if not task_id or task_id in tasks:
            raise UserError(f"{place}: each row needs an id of its own, unlike {task_id!r}.")
        tasks[task_id] = Task(task_id, row, normalize("NFKC", kind).lower().rstrip(".") or None)
    if not tasks:
        raise UserError(f"{path} has a header, but no row under it.")
    return [*tasks.values()]


def _json_rows(path: str) -> Rows:
    for place, row in read_rows(path, dict[str, Any], '{"id": "case-1", ...}'):
        _refuse_repeats([*map(_key, row)], place)
        yield place, {_key(name): value for name, value in row.items()}


def _csv_rows(path: str, text: str, needed: Collection[str]) -> Rows:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # It comes with whatever is pasted into a spreadsheet.

    def likeness(header: Header) -> tuple[int, int]:
        names = [*filter(None, map(_key, header.names))]
        return len({*names} & {*needed}), len(names)

    header = max(possible_headers(text), key=likeness, default=Header([], ",", 0))
    names = [*map(_key, header.names)]
    if lacking := [name for name in needed if name not in names]:
        raise UserError(f"{path} has no column `{lacking[0]}`. Its header needs: {', '.join(needed)}.")
    _refuse_repeats(names, f"{path}, line {header.line}")
    width = max(number for number, name in enumerate(names, 1) if name)
    try:
        for line, cells in CsvTable(lambda: io.StringIO(text), header, fewest=width, width=width).rows():
            row = {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}
            yield f"{path}, line {line}", row
    except BadRow as error:
        raise UserError(f"{path}, {error}") from None


def _refuse_repeats(names: list[str], place: str) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise UserError(f"{place} has two columns called `{name}`. Rename one.")
        seen.add(name)


def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _label(value: object) -> str:
    return "" if value is None else str(value).strip()

"""Tasks from a user's table: CSV or TSV as a spreadsheet saves it, or JSON Lines."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from unicodedata import normalize

from tidegauge.tasks.contract import Task
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.jsonl import MAX_MEGABYTES, read_rows, read_text
from tidegauge.tasks.wording import counted

MOST_TITLE_ROWS = 20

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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MEGABYTES * 10**6))
    separator, titles = _find_header(path, text, needed)
    lines = islice(_split(path, text, separator), titles, None)
    place, header = next(lines)
    names = [*map(_key, header)]
    _refuse_repeats(names, place)
    width = max(number for number, name in enumerate(names, 1) if name)
    for place, cells in lines:
        if not any(map(str.strip, cells)) or cells == header:
            continue
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise UserError(
                f"{place} has {counted(len(cells), 'cell')} under a header of {width}. "
                f"Put quotes around a text that holds {separator!r} or a line break."
            )
        yield place, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}


def _find_header(path: str, text: str, needed: Collection[str]) -> tuple[str, int]:
    """The separator, and the number of rows above the header."""
    best: tuple[list[str], str, int] = [], ",", 0

    def likeness(names: list[str]) -> tuple[int, int]:
        return len({*names} & {*needed}), len(names)

    for separator in ",;\t|":
        with suppress(UserError):
            for number, (_, cells) in enumerate(islice(_split(path, text, separator), MOST_TITLE_ROWS + 1)):
                if likeness(names := [*filter(None, map(_key, cells))]) > likeness(best[0]):
                    best = names, separator, number
    if lacking := [name for name in needed if name not in best[0]]:
        raise UserError(f"{path} has no column `{lacking[0]}`. Its header needs: {', '.join(needed)}.")
    return best[1:]


def _split(path: str, text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    rows, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in rows:
            yield f"{path}, line {line}", cells
            line = rows.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: {error}. Quote the whole cell, and double the quotes in it."
        ) from None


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

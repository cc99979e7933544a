"""The rows of a table in CSV, TSV or Parquet."""

# mypy: disable-error-code="import-untyped"

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from tidegauge.pipeline.importers import table_cells, table_columns
from tidegauge.pipeline.importers.contract import Log, Unreadable

Row = tuple[str, dict[str, Any]]
"""Where it is, in words, and its cells under our names."""

MAX_CELL = 64 * 2**20
MAX_TITLE_ROWS = 20
MAX_PARQUET_ROWS = 20_000_000
MAX_PARQUET_BYTES = 2**31


class Header(NamedTuple):
    likeness: int
    separator: str
    row: int


def find_header(log: Log, mapped: Mapping[str, str]) -> Header:
    """The row and the separator that give the most of our columns: titles and `sep=;` give none."""
    # Without its NULs a table in UTF-16 is recognised too, and so is refused aloud.
    head = log.head.decode("utf-8-sig", errors="ignore").replace("\0", "")
    headers = [Header(0, ",", 0)]
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for number, names in enumerate(islice(rows, MAX_TITLE_ROWS + 1)):
                # A Markdown table or a line of source code is no header.
                if not (separator == "|" and names[:1] == [""]) and not {*'{}="'} & {*"".join(names)}:
                    headers.append(Header(table_columns.likeness(names, mapped), separator, number))
    return max(headers, key=lambda header: header.likeness)


def text_rows(log: Log, mapped: Mapping[str, str]) -> Iterator[Row]:
    header = find_header(log, mapped)
    with io.TextIOWrapper(log.open(), encoding="utf-8-sig", newline="") as file:
        lines = islice(_split(file, header.separator), header.row, None)
        _, names = next(lines, (0, []))
        places = {ours: names.index(name) for ours, name in table_columns.match(names, mapped).items()}
        needed = max(place for ours, place in places.items() if ours in table_columns.REQUIRED) + 1
        width = max(place for place, name in enumerate(names, 1) if name.strip())
        for line, cells in lines:
            if cells == names or not any(map(str.strip, cells)):
                continue
            if len(cells) < needed or any(map(str.strip, cells[len(names) :])):
                raise Unreadable(
                    f"line {line}: {len(cells)} cells under a header of {width}. "
                    f"Put quotes around a text that holds {header.separator!r} or a line break."
                )
            row = {ours: cells[place] for ours, place in places.items() if place < len(cells)}
            if "episode_record" in places:
                row = {ours: table_cells.restored(cell) for ours, cell in row.items()}
            yield f"line {line}", row


def parquet_names(log: Log) -> list[str] | None:
    """None if the file is damaged."""
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, ValueError), log.open() as file:
        return list(pyarrow.parquet.read_schema(file).names)
    return None


def parquet_rows(log: Log, mapped: Mapping[str, str]) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with log.open() as file:
            table = pyarrow.parquet.ParquetFile(file)
            found = table_columns.match(table.schema_arrow.names, mapped)
            size = sum(table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups))
            if table.metadata.num_rows > MAX_PARQUET_ROWS or size > MAX_PARQUET_BYTES:
                raise Unreadable(f"over {MAX_PARQUET_ROWS:,} rows, or 2 GB unpacked. Split it.")
            batches = table.iter_batches(batch_size=1024, columns=list({*found.values()}))
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield f"row {number}", {ours: row[name] for ours, name in found.items()}
    except (pyarrow.ArrowException, OSError) as error:
        raise Unreadable(f"damaged Parquet: {error}") from error


def _split(file: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    csv.field_size_limit(MAX_CELL)
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in rows:
            yield line, cells
            line = rows.line_num + 1
    except csv.Error as error:
        raise Unreadable(
            f"line {line}: {error}. Quote the whole cell, and double the quotes in it."
        ) from error
    except UnicodeDecodeError as error:
        raise Unreadable("not UTF-8 text. Save it as 'CSV UTF-8'.") from error

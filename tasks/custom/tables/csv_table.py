"""The rows of CSV or TSV, as spreadsheets and scripts save it: any common separator, titles, empty rows."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

from tidegauge.tasks.common.wording import counted

MAX_CELL = 64 * 2**20
SEPARATORS = ",;\t|"

Cells = list[str]


class BadRow(Exception):
    """The message starts with the line. The caller adds the file."""


class Header(NamedTuple):
    names: Cells
    separator: str
    line: int


def possible_headers(text: str, most_titles: int = 20) -> Iterator[Header]:
    """The first rows, under each separator. The caller knows its header by the names in it."""
    csv.field_size_limit(MAX_CELL)
    for separator in SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            yield from (Header(names, separator, rows.line_num) for names in islice(rows, most_titles + 1))


@dataclass(frozen=True)
class CsvTable:
    lines: Callable[[], Iterable[str]]
    """Starts at the top of the file, each time that it is called."""
    header: Header
    fewest: int
    """A row has at least this many cells."""
    width: int
    """A row's cells past this many are empty."""
    unquoted_with: str = "\t"
    """The separators with which quotes may be mere text. Many programs write TSV so, but prose has commas."""
    joins_rows: Callable[[Cells, Cells], bool] | None = None
    """Given a row of several lines and the next row: whether two stray quotes made one row out of many."""

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Each row that holds something, with the line on which it starts."""
        csv.field_size_limit(MAX_CELL)
        if self.header.separator in self.unquoted_with and self._is_unquoted():
            return self._checked(self._unquoted())
        return self._checked(self._quoted())

    def _is_unquoted(self) -> bool:
        """Whether the lines make a table where the quotes give a faulty one, or one with short rows."""
        sizes = (line.count(self.header.separator) + 1 for line in self._body() if '"' in line)
        if min(sizes, default=0) < self.fewest:  # Most files need no second parsing.
            return False
        try:
            if min((len(row) for _, row in self._checked(self._quoted())), default=self.width) >= self.width:
                return False
            fewest = self.width
        except BadRow:
            fewest = self.fewest
        with suppress(BadRow):
            return all(len(row) >= fewest for _, row in self._checked(self._unquoted()))
        return False

    def _checked(self, rows: Iterable[tuple[int, Cells]]) -> Iterator[tuple[int, Cells]]:
        for line, cells in rows:
            if cells == self.header.names or not any(map(str.strip, cells)):
                continue
            if len(cells) != self.width and not self._fits(cells):
                raise BadRow(
                    f"line {line} has {counted(len(cells), 'cell')} under a header of {self.width}. "
                    f"Put quotes around a text that holds {self.header.separator!r} or a line break."
                )
            yield line, cells

    def _fits(self, cells: Cells) -> bool:
        return len(cells) >= self.fewest and not any(map(str.strip, cells[self.width :]))

    def _quoted(self) -> Iterator[tuple[int, Cells]]:
        for (line, last, cells), (_, _, following) in pairwise(chain(self._parsed(), [(0, 0, [])])):
            if last > line and self.joins_rows and self.joins_rows(cells, following):
                raise _misquoted(line, "a stray quote seems to join this row and the next into one")
            yield line, cells

    def _parsed(self) -> Iterator[tuple[int, int, Cells]]:
        """Each row, with its first and last line."""
        rows = csv.reader(self._body(), delimiter=self.header.separator, skipinitialspace=True, strict=True)
        last = above = self.header.line
        try:
            for cells in rows:
                first, last = last + 1, above + rows.line_num
                yield first, last, cells
        except csv.Error as error:
            raise _misquoted(last + 1, str(error)) from None

    def _unquoted(self) -> Iterator[tuple[int, Cells]]:
        for number, line in enumerate(self._body(), self.header.line + 1):
            yield number, [*map(_without_quotes, line.rstrip("\r\n").split(self.header.separator))]

    def _body(self) -> Iterator[str]:
        return islice(self.lines(), self.header.line, None)


def _without_quotes(cell: str) -> str:
    """Quotes that do not enclose the cell are a part of it."""
    if cell.lstrip().startswith('"'):
        with suppress(csv.Error):
            return next(csv.reader([cell.strip()], delimiter="\t", strict=True))[0]
    return cell


def _misquoted(line: int, cause: str) -> BadRow:
    return BadRow(f"line {line}: {cause}. Quote the whole cell, and double the quotes in it.")

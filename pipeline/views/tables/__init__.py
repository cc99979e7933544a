"""What each table says, as plain data. The terminal, the report, Markdown and LaTeX each draw it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tidegauge.pipeline.analysis.behaviour.examples import Example
from tidegauge.pipeline.analysis.run_result import RunResult


class Cell(NamedTuple):
    text: str
    interval: str = ""
    value: float | None = None
    """What the report sorts by."""
    tone: str = ""
    """`better`, `worse`, `mixed` or `incomplete`, for a view that has colours."""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".strip()


UNKNOWN = Cell("\N{EN DASH}")


class Row(NamedTuple):
    name: str
    cells: Mapping[str, Cell]
    """By the title of their column."""
    run: RunResult | None = None
    """The run that it stands for, if it stands for one."""
    examples: Sequence[Example] = ()


class Table(NamedTuple):
    title: str
    """It stands over the rows' names."""
    rows: Sequence[Row]
    note: str = ""
    in_words: Collection[str] = ()
    """The columns that hold no figures."""

    @property
    def columns(self) -> list[str]:
        return [*self.rows[0].cells] if self.rows else []

    def with_columns(self, titles: Sequence[str]) -> "Table":
        rows = [row._replace(cells={title: row.cells[title] for title in titles}) for row in self.rows]
        return self._replace(rows=rows)

    def filled(self) -> "Table":
        """Without the columns in which nothing is known."""
        known = [title for title in self.columns if any(row.cells[title] != UNKNOWN for row in self.rows)]
        return self.with_columns(known)

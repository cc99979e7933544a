"""Drawing a table in the terminal."""

from collections.abc import Iterator

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import JustifyMethod
from rich.text import Text

from tidegauge.pipeline.views.tables import Cell, Table
from tidegauge.pipeline.views.terminal import Terminal
from tidegauge.pipeline.views.text import plain

GAP = 2
NAME_ROOM = 20
"""A table takes a tighter layout before it wraps names into fewer columns than this."""
TITLE_ROOM = 14
"""A longer title is wrapped."""
STYLES = {
    **dict.fromkeys(["better", "passed"], "green"),
    **dict.fromkeys(["worse", "failed"], "red"),
    **dict.fromkeys(["mixed", "undecided", "incomplete"], "yellow"),
}


def print_table(table: Table) -> None:
    terminal = Terminal()
    for part in fitted(table, terminal.width):
        terminal.print(Text(), part)


def fitted(table: Table, width: int) -> Iterator[rich.table.Table]:
    """Stacked if it is too wide otherwise, and then in as many parts as it takes."""
    stacked = not fits(table, False, width)
    titles: list[str] = []
    for title in table.columns:
        if {*titles} - {"Scored"} and not fits(table.with_columns([*titles, title]), stacked, width):
            yield _drawn(table.with_columns(titles), stacked)
            titles = []
        titles.append(title)
    yield _drawn(table.with_columns(titles), stacked)


def fits(table: Table, stacked: bool, width: int) -> bool:
    names = min(max(cell_len(row.name) for row in table.rows), NAME_ROOM)
    if stacked and "Scored" in table.columns:
        names = max(names, *(len(f"{row.cells['Scored'].text} scored") for row in table.rows))
    return (
        max(names, len(table.title)) + sum(each + GAP for each in _widths(table, stacked).values()) <= width
    )


def _drawn(table: Table, stacked: bool) -> rich.table.Table:
    """If `stacked`, each interval stands under its estimate, and the count of episodes under the name."""
    drawing = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0)
    )
    drawing.add_column(Text(table.title), overflow="fold")
    widths = _widths(table, stacked)
    for title, width in widths.items():
        side: JustifyMethod = "left" if title in table.in_words else "right"
        drawing.add_column(Text(plain(title)), justify=side, overflow="fold", width=width)
    for row in table.rows:
        name = Text(plain(row.name), "bold" if row.run else "")
        if stacked and (scored := row.cells.get("Scored")):
            name = Text.assemble(name, (f"\n{scored.text} scored", STYLES.get(scored.tone, "dim")))
        drawing.add_row(name, *(_text(row.cells[title], stacked) for title in widths))
    return drawing


def _text(cell: Cell, stacked: bool) -> Text:
    parts = Text(cell.text, STYLES.get(cell.tone, "")), Text(cell.interval, "dim")
    return Text("\n" if stacked else " ").join(filter(None, parts))


def _widths(table: Table, stacked: bool) -> dict[str, int]:
    """Neither a figure nor a word is broken."""
    widths = {}
    for title in table.columns:
        lines = [line for row in table.rows for line in _text(row.cells[title], stacked).plain.split("\n")]
        if not (stacked and title == "Scored"):
            widths[title] = max(map(cell_len, [title[:TITLE_ROOM], *title.split(), *lines]))
    return widths

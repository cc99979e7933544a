"""Writing Markdown, as GitHub reads it."""

import html
import re

from tidegauge.pipeline.views.tables import Cell, Table
from tidegauge.pipeline.views.text import plain

# The second half is what GitHub would turn into a link, a mention or an emoji.
_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]|[@:](?=\S)|(?<=www)\.", re.IGNORECASE)


def escaped(text: str) -> str:
    return html.escape(_SPECIAL.sub(r"\\\g<0>", plain(text)), quote=False)


def markdown_table(table: Table) -> str:
    def written(title: str, cell: Cell) -> str:
        return escaped(str(cell)) if title in table.in_words else str(cell)

    rule = [":--", *(":--" if title in table.in_words else "--:" for title in table.columns)]
    body = ([escaped(row.name).strip(), *map(written, row.cells, row.cells.values())] for row in table.rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in ([table.title, *table.columns], rule, *body))

"""results.md and results.tex: the main table, to paste into a pull request or a paper."""

from collections.abc import Sequence

from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.views.files import latex, markdown
from tidegauge.pipeline.views.tables.runs import key_to, main_table, sections, warnings_of

DECIMALS = 3


def results_markdown(runs: Sequence[RunResult]) -> str:
    blocks = []
    for title, alike in sections(runs):
        blocks += [f"**{markdown.escaped(title)}**"] if title else []
        blocks.append(markdown.markdown_table(main_table(alike, DECIMALS)))
    notes = [" ".join(_key(runs)), *(f"Note on {names}: {warning}" for names, warning in warnings_of(runs))]
    return "\n\n".join([*blocks, *map(markdown.escaped, notes)]) + "\n"


def results_latex(runs: Sequence[RunResult]) -> str:
    text = latex.comments("booktabs,graphicx", warnings_of(runs))
    for title, alike in sections(runs):
        table = main_table(alike, DECIMALS)
        rows = (
            latex.row(latex.escaped(row.name), *(latex.number(str(cell)) for cell in row.cells.values()))
            for row in table.rows
        )
        caption = latex.escaped(" ".join([f"{title}.", *_key(alike)] if title else _key(alike)))
        text += latex.table(
            "l" + "r" * len(table.columns), [latex.row(table.title, *table.columns)], rows, caption
        )
    return text


def _key(runs: Sequence[RunResult]) -> list[str]:
    horizons = ", ".join(map(str, sorted({run.horizon for run in runs})))
    scored = "rescored at" if any("horizon" in run.columns for run in runs) else "at"
    return [f"AUV is {scored} a horizon of {horizons} turns.", *key_to(runs)]

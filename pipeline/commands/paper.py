"""`tidegauge paper`: a LaTeX table and PDF figures of the runs that the user chooses and names."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tidegauge.pipeline.analysis.results import describe
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.analysis.selection import narrowed, runs_in
from tidegauge.pipeline.execution.gateway_runs import finish_if_killed
from tidegauge.pipeline.store import lines
from tidegauge.pipeline.views.figures import draw_grid
from tidegauge.pipeline.views.listing import Listing
from tidegauge.pipeline.views.paper.figures import figure_latex, figures
from tidegauge.pipeline.views.paper.lineup import Lineup, Naming, line_up
from tidegauge.pipeline.views.paper.standings import chosen_metrics
from tidegauge.pipeline.views.paper.table import PaperTable
from tidegauge.pipeline.views.tables.runs import warnings_of
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.wording import counted

NARROWEST, WIDEST, TALLEST = 2, 12, 7.5
"""Of a figure, in inches."""
MOST_ROWS = 20
"""About as many as fit on a page, with their intervals."""


@dataclass(kw_only=True)
class PaperRequest:
    sweeps: Sequence[Path]
    out: Path
    models: Naming
    task_sets: Naming
    where: Sequence[str]
    metrics: str | None
    horizon: int | None
    width: float


def paper(request: PaperRequest) -> bool:
    """Returns whether every chosen run is complete."""
    out = request.out.expanduser().resolve()
    if not NARROWEST <= request.width <= WIDEST:
        raise UserError(f"--width should be from {NARROWEST} to {WIDEST} inches, not {request.width:g}.")
    if not re.fullmatch(r"[\w .+-]+", out.name):
        raise UserError(f"LaTeX cannot read from a folder named “{out.name}”. Give --out a plainer name.")
    lineup = _chosen(request)
    table = PaperTable(lineup, chosen_metrics(request.metrics, lineup.runs))
    try:
        _write(out, table, lineup, request.width)
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or out}: {error.strerror}.") from error
    for names, warning in warnings_of(lineup.runs):
        say(f"{names}: {warning}", "yellow")
    if len(table.rows) > MOST_ROWS:
        say(f"The table has {len(table.rows)} rows, and may not fit on a page. --model picks some.", "yellow")
    return all(run.complete for run in lineup.runs)


def _chosen(request: PaperRequest) -> Lineup:
    """The runs of a task set are scored at one horizon, or their AUVs would not compare."""
    read = cache(runs_in)
    paths = [path.expanduser().resolve() for path in request.sweeps]
    for path in paths:
        finish_if_killed(path)
    found = {run.folder: (path, run) for path in paths for run in read(path, request.horizon)}
    describe(runs := [run for _, run in found.values()])
    describe(kept := narrowed(runs, request.where, "these sweeps"))
    lineup = line_up(kept, request.models, request.task_sets)
    horizons = {name: max(run.horizon for run in column) for name, column in lineup.columns.items()}

    def rescored(run: RunResult) -> RunResult:
        if run.horizon == (horizon := horizons[run.task_set]):
            return run
        [anew] = (each for each in read(found[run.folder][0], horizon) if each.folder == run.folder)
        return replace(anew, label=run.label, task_set=run.task_set, columns=run.columns)

    say(f"Chose {len(lineup.runs)} of {counted(len(runs), 'run')}.", stderr=False)
    return replace(lineup, runs=[*map(rescored, lineup.runs)])


def _write(out: Path, table: PaperTable, lineup: Lineup, width: float) -> None:
    drawn, listing = figures(lineup), Listing(out / ".paper")
    names = ["table.tex", *(f"{name}.{kind}" for name in drawn for kind in ("pdf", "tex"))]
    if theirs := [name for name in names if os.path.lexists(out / name) and name not in listing.names()]:
        raise UserError(f"{out / theirs[0]} is not tidegauge's to overwrite. Name another --out.")
    listing.renew(names)
    # LaTeX finds files from the main file's folder, and one paper may hold several of these folders.
    prefix, key = f"{out.name}/" * (out != Path.cwd()), re.sub(r"[^A-Za-z0-9]+", "-", out.name)
    lines.replace(out / "table.tex", [table.written(f"tab:{key}").encode()])
    say(rf"\input{{{prefix}table}}  % \ref{{tab:{key}}}", stderr=False)
    for name, panels in drawn.items():
        height = draw_grid(panels, width, out / f"{name}.pdf")
        latex = figure_latex(panels, lineup, f"{prefix}{name}.pdf", f"fig:{key}-{name}", width)
        lines.replace(out / f"{name}.tex", [latex.encode()])
        say(rf"\input{{{prefix}{name}}}  % \ref{{fig:{key}-{name}}}", stderr=False)
        if height > TALLEST:
            say(
                f"{name}.pdf is {height:.0f} inches tall, and will be shrunk. Try a larger --width.", "yellow"
            )

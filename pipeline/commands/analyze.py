"""`tidegauge analyze`: from other frameworks' logs to a sweep's folder."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline import publish
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.execution.pool import local_workers, worker_count
from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Options
from tidegauge.pipeline.importers.convert import encodable
from tidegauge.pipeline.importers.imported_path import ImportedPath
from tidegauge.pipeline.importers.imported_run import ImportedRun
from tidegauge.pipeline.importers.installing import ImportSettings, install
from tidegauge.pipeline.importers.sources import Source, find_sources
from tidegauge.pipeline.importers.traces.download import download
from tidegauge.pipeline.importers.verdicts.files import Verdicts, given_verdicts
from tidegauge.pipeline.importers.workers import read_all
from tidegauge.pipeline.processes import terminate_like_ctrl_c
from tidegauge.pipeline.scoring import score_runs
from tidegauge.pipeline.spec.custom_metric import metrics_named
from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.spec.settings import MlflowOptions
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import tracking
from tidegauge.pipeline.views.terminal import live_progress, say
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.effects import tools_given
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.wording import counted

BYTES_WORTH_A_WORKER = 10_000_000


@dataclass(kw_only=True)
class AnalyzeRequest:
    paths: Sequence[Path]
    out: Path
    format: str | None = None
    mappings: Sequence[str] = ()
    tools: Sequence[str] = ()
    verdicts: Sequence[Path] = ()
    metrics: Sequence[str] = ()
    horizon: int | None = None
    task_set: str | None = None
    scorer: str | None = None
    per_request: bool = False
    screen_threshold: float | None = None
    mlflow: bool = True
    n_jobs: int = 2
    command: str = ""

    def __post_init__(self) -> None:
        self.format = self.format and formats.named(self.format)
        if self.n_jobs < -1 or self.n_jobs == 0:
            raise UserError("--n-jobs should be 1 or more, or -1 for one worker a core.")
        if self.screen_threshold is not None and not 0 <= self.screen_threshold < float("inf"):
            raise UserError(f"--screen-threshold should be 0 or more, not {self.screen_threshold}.")
        self.options = Options(
            columns=_columns(self.mappings),
            scorer=self.scorer,
            per_request=self.per_request,
            screen_threshold=self.screen_threshold,
            tools=tools_given(self.tools),
        )


def analyze(request: AnalyzeRequest) -> bool:
    """Whether every log could be read, and scored by the user's metrics."""
    custom, failures = metrics_named([*request.metrics]), list[str]()
    sweep = SweepFolder(Path(os.path.normpath(request.out.expanduser().absolute())))
    sources = find_sources(request.paths, sweep.path, knows_trials=":" not in (request.format or ""))
    verdicts = _verdicts_for(sources, request.verdicts)
    try:
        mlflow = MlflowOptions(enabled=request.mlflow, tracking_uri=None, experiment="tidegauge")
        with terminate_like_ctrl_c(), sweep.locked(), tracking(mlflow, sweep) as tracker:
            _check_destination(sweep)
            paths = _read(sources, verdicts, request, sweep.scratch)
            _account_for(paths, request)
            if runs := [run for path in paths for run in path.runs]:
                horizon = _horizon(runs, request)
                settings = ImportSettings(request.options, horizon, request.task_set, request.command)
                for path in paths:
                    install(path, sweep, settings)
                failures = score_runs(sweep.runs(), custom)
                (sweep.path / "by_kind.csv").unlink(missing_ok=True)
                publish.results(sweep, analyse(sweep.runs()), tracker, request.command)
    except OSError as error:
        raise UserError(f"Cannot write in {sweep.path}: {error.strerror}. Check --out.") from error
    if faults := [fault for path in paths for fault in path.faults()]:
        say(f"{counted(len(faults), 'file')} could not be read:", "yellow")
        say("\n".join(f"  {plain(fault)}" for fault in faults), "yellow")
    return not (faults or failures)


def _columns(mappings: Sequence[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for mapping in mappings:
        ours, equals, theirs = (part.strip() for part in mapping.partition("="))
        if not (ours and equals):
            raise UserError(f"--map takes ours=theirs, such as action=command, not '{mapping}'.")
        if columns.setdefault(ours.lower(), theirs) != theirs:
            raise UserError(f"--map names two columns for {ours}. Give one.")
    return columns


def _verdicts_for(sources: Sequence[Source], files: Sequence[Path]) -> Sequence[Verdicts | None]:
    if len(files) not in (0, 1, len(sources)):
        raise UserError(f"Give --verdicts once, or once for each of the {len(sources)} runs, in their order.")
    given: list[Verdicts | None] = [given_verdicts(path) for path in files] or [None]
    return given * (len(sources) // len(given))


def _check_destination(sweep: SweepFolder) -> None:
    if not all(run.manifest.definition.imported for run in sweep.runs()):
        raise UserError(f"--out {sweep.path} holds runs that were played. Give a new folder.")


def _read(
    sources: Sequence[Source], verdicts: Sequence[Verdicts | None], request: AnalyzeRequest, scratch: Path
) -> list[ImportedPath]:
    scratch.mkdir(exist_ok=True)
    given = Counter(Path(os.path.normpath(each.path)) for each in verdicts if each)
    for number, source in enumerate(sources):
        if source.experiment is not None:
            download(source.experiment, traces := scratch / f"traces-{number}.jsonl")
            source.add(traces, traces.stat().st_size)
        source.batches = [batch for batch in source.batches if batch.path not in given]
    batches = [batch for source in sources for batch in source.batches]
    size = sum(source.size for source in sources)
    say(f"Reading {counted(sum(len(batch.files) for batch in batches), 'file')} ({size / 1e6:,.1f} MB).")
    workers = worker_count(request.n_jobs) if len(batches) > 1 and size > BYTES_WORTH_A_WORKER else 1
    progress = Progress()
    with local_workers(workers), live_progress(len(batches), lambda: progress, "logs"):
        contents = read_all(sources, request.format, request.options, scratch, progress)
    paths = [ImportedPath(*each) for each in zip(sources, contents, verdicts, strict=True)]
    for number, path in enumerate(paths):
        path.write(scratch / f"runs-{number}", given_is_shared=len(given) < len(sources))
    return paths


def _account_for(paths: Sequence[ImportedPath], request: AnalyzeRequest) -> None:
    for path in paths:
        if not (path.runs or path.faults()):
            advice = [*path.caveats()] or [
                "For a table of steps, name its columns with --map episode=... action=...; "
                f"--format takes module:object, or one of: {', '.join(formats.NAMES)}."
            ]
            kind = f"{request.format} log" if request.format else "log in a known format"
            raise UserError(f"{path.source.path} holds no {kind}.\n{advice[0]}")
    for path in paths:
        if path.runs:
            say(plain(path.summary()))
        for caveat in path.caveats():
            say(f"Warning: {plain(Secrets().hide(encodable(caveat)))}", "yellow")
    read = {name for path in paths for run in path.runs for name in run.formats}
    if request.scorer and read.isdisjoint(formats.WITH_SCORERS):
        say("Warning: --scorer has no effect, since these logs have no scores to choose from.", "yellow")
    matchers = [path.verdicts for path in paths]
    uses = Counter(
        (each.given.path, task) for each in matchers if each.given for task in each.by_given.elements()
    )
    if shared := sum(count > 1 for count in uses.values()):
        say(
            f"Warning: --verdicts gives one verdict to several attempts, for {counted(shared, 'task')}. "
            "Give each run as a PATH, and --verdicts once for each.",
            "yellow",
        )


def _horizon(runs: Sequence[ImportedRun], request: AnalyzeRequest) -> int:
    horizon = request.horizon or max(1, *(run.longest for run in runs))
    reason = "--horizon" if request.horizon else "the longest episode; --horizon sets another"
    say(f"Horizon: {counted(horizon, 'turn')} ({reason}).", stderr=False)
    return horizon

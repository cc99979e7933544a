"""`tidegauge analyze`: from other frameworks' logs to a sweep's folder."""

import os
import re
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed

from tidegauge.pipeline import publish
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.execution.pool import local_workers, worker_count
from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Options
from tidegauge.pipeline.importers.convert import encodable
from tidegauge.pipeline.importers.imported_run import ImportedRun
from tidegauge.pipeline.importers.reading import read_file
from tidegauge.pipeline.importers.sources import Source, find_sources
from tidegauge.pipeline.importers.verdict_files import Verdicts, given_verdicts
from tidegauge.pipeline.processes import terminate_like_ctrl_c
from tidegauge.pipeline.scoring import score_run
from tidegauge.pipeline.spec.custom_metric import metrics_named
from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.spec.run import Definition
from tidegauge.pipeline.spec.settings import MlflowOptions
from tidegauge.pipeline.store import provenance
from tidegauge.pipeline.store.run_folder import Manifest, RunFolder
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import tracking
from tidegauge.pipeline.views.terminal import live_progress, say
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.seeds import digest
from tidegauge.tasks.wording import counted

BYTES_WORTH_A_WORKER = 10_000_000


@dataclass(kw_only=True)
class AnalyzeRequest:
    paths: Sequence[Path]
    out: Path
    format: str | None = None
    mappings: Sequence[str] = ()
    verdicts: Sequence[Path] = ()
    metrics: Sequence[str] = ()
    horizon: int | None = None
    task_set: str | None = None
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
        self.options = Options(columns=_columns(self.mappings), screen_threshold=self.screen_threshold)


def analyze(request: AnalyzeRequest) -> bool:
    """Whether every log could be read, and scored by the user's metrics."""
    custom, failures = metrics_named([*request.metrics]), list[str]()
    sweep = SweepFolder(Path(os.path.normpath(request.out.expanduser().absolute())))
    sources = find_sources(request.paths, sweep.path)
    verdicts = _verdicts_for(sources, request.verdicts)
    try:
        _check_destination(sweep)
        mlflow = MlflowOptions(enabled=request.mlflow, tracking_uri=None, experiment="tidegauge")
        with terminate_like_ctrl_c(), sweep.locked(), tracking(mlflow, sweep) as tracker:
            runs = [
                ImportedRun(source, sweep.scratch / f"run-{number}", given)
                for number, (source, given) in enumerate(zip(sources, verdicts, strict=True))
            ]
            _read(runs, request, sweep.scratch)
            _account_for(runs, request)
            if filled := [run for run in runs if run.episodes]:
                horizon = _horizon(filled, request)
                for run in filled:
                    _install(run, sweep, horizon, request)
                failures = [failure for folder in sweep.runs() for failure in score_run(folder, custom)]
                (sweep.path / "by_kind.csv").unlink(missing_ok=True)
                publish.results(sweep, analyse(sweep.runs()), tracker, request.command)
    except OSError as error:
        raise UserError(f"Cannot write in {sweep.path}: {error.strerror}. Check --out.") from error
    if faults := [fault for run in runs for fault in run.faults()]:
        say(f"{counted(len(faults), 'file')} could not be read:", "yellow")
        say("\n".join(f"  {plain(fault)}" for fault in faults), "yellow")
    return not (faults or failures)


def _columns(mappings: Sequence[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for mapping in mappings:
        ours, _, theirs = (part.strip() for part in mapping.partition("="))
        if not (ours and theirs):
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
    if sweep.path.exists() and not sweep.path.is_dir():
        raise UserError(f"--out {sweep.path} is a file. Give a new folder.")
    runs = sweep.runs()
    if not all(run.manifest.definition.imported for run in runs):
        raise UserError(f"--out {sweep.path} holds runs that were played. Give a new folder.")
    if not runs and any(not path.name.startswith(".") for path in sweep.path.glob("*")):
        raise UserError(f"--out {sweep.path} holds other files. Give a new or empty folder.")


def _read(runs: Sequence[ImportedRun], request: AnalyzeRequest, scratch: Path) -> None:
    verdicts = {Path(os.path.normpath(run.given.path)) for run in runs if run.given}
    files = [(run, path) for run in runs for path in run.source.files if path not in verdicts]
    size = sum(run.source.size for run in runs)
    say(f"Reading {counted(len(files), 'file')} ({size / 1e6:,.1f} MB).")
    workers = worker_count(request.n_jobs) if len(files) > 1 and size > BYTES_WORTH_A_WORKER else 1
    jobs = (
        delayed(read_file)(path, run.source.path, request.format, request.options, scratch / f"{n}.jsonl")
        for n, (run, path) in enumerate(files)
    )
    progress = Progress()
    with local_workers(workers), live_progress(len(files), lambda: progress, "files"):
        for contents, (run, path) in zip(Parallel(return_as="generator")(jobs), files, strict=True):
            run.add(path, contents)
            progress.done += 1


def _account_for(runs: Sequence[ImportedRun], request: AnalyzeRequest) -> None:
    for run in runs:
        if not (run.episodes or run.faults()):
            advice = [*run.caveats()] or [
                "For a table of steps, name its columns with --map episode=... action=...; "
                f"--format takes: {', '.join(formats.NAMES)}."
            ]
            kind = f"{request.format} log" if request.format else "log in a known format"
            raise UserError(f"{run.source.path} holds no {kind}.\n{advice[0]}")
    for run in runs:
        if run.episodes:
            say(plain(run.summary()))
        for caveat in run.caveats():
            say(f"Warning: {plain(caveat)}", "yellow")
    uses = Counter(
        (run.given.path, task)
        for run in runs
        if run.given
        for task in run.judged_by_given
        for _ in run.repeats[task]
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


def _install(run: ImportedRun, sweep: SweepFolder, horizon: int, request: AnalyzeRequest) -> None:
    """Put the run in place of any earlier one of its PATH, whose id it takes, so that MLflow does too."""
    definition = _definition(run, horizon, request)
    others = sweep.runs()
    earlier = next(
        (each for each in others if each.manifest.definition.identity == definition.identity), None
    )
    last = max((each.manifest.number for each in others), default=0)
    manifest = Manifest(
        id=earlier.manifest.id if earlier else uuid.uuid4().hex,
        number=earlier.manifest.number if earlier else last + 1,
        definition=definition,
        planned=run.episodes,
        repeats=max(map(len, run.repeats.values())),
        journal="none",
        addresses={},
        command=encodable(request.command),
        versions=provenance.versions(),
    )
    RunFolder(run.draft).save(manifest, list(run.tasks.values()))
    name = re.sub(r"[^\w.-]+", "_", run.source.path.name, flags=re.ASCII).strip("_.-")[-60:] or "logs"
    place = earlier.path if earlier else sweep.path / "runs" / f"{name}-{definition.identity[:8]}"
    place.parent.mkdir(exist_ok=True)
    if earlier:
        place.rename(f"{run.draft}-replaced")
    run.draft.rename(place)


def _definition(run: ImportedRun, horizon: int, request: AnalyzeRequest) -> Definition:
    identity = digest(encodable(str(run.source.path.resolve())))
    choices = {
        "task": encodable(request.task_set or "imported"),
        "model": encodable("+".join(sorted(run.models)[:5])),
    }
    choices |= {"controller": "+".join(sorted(run.formats)), "memory": "", "remedy": "", "worker": ""}
    config = {
        "path": encodable(str(run.source.path)),
        "max_turns": horizon,
        # An agent in a log ends its own episodes, but only a verdict shows whether it did so too early.
        "task": {"termination": "self" if run.scored else None, "show_kinds": False},
        "verdicts": run.given and encodable(str(run.given.path)),
        "map": dict(request.options.columns),
        "screen_threshold": request.screen_threshold,
    }
    return Definition(
        identity=identity,
        memory_arms=identity,
        choices=choices,
        typed=["path"],
        swept=["path"],
        config=config,
        imported=True,
    )

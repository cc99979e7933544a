"""`tidegauge analyze`: from other frameworks' logs to a sweep's folder."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Annotated

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline import publish
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.commands import Arg, CommandLine, Horizon, Metrics, Mlflow, Out, Status
from tidegauge.pipeline.custom_metrics import apply_custom_metrics
from tidegauge.pipeline.execution.workers.pool import executor, worker_count
from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Options
from tidegauge.pipeline.importers.convert import encodable
from tidegauge.pipeline.importers.imported_path import ImportedPath
from tidegauge.pipeline.importers.installing import ImportSettings, install
from tidegauge.pipeline.importers.sources import Batch, Source, find_sources
from tidegauge.pipeline.importers.traces.download import download
from tidegauge.pipeline.importers.verdicts.files import Verdicts, given_verdicts
from tidegauge.pipeline.importers.workers import Reader
from tidegauge.pipeline.processes import terminate_like_ctrl_c
from tidegauge.pipeline.spec.custom_metric import metrics_named
from tidegauge.pipeline.spec.settings import MlflowOptions
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import tracking
from tidegauge.pipeline.views.files.figures import warm_up
from tidegauge.pipeline.views.terminal import live_progress, say
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.wording import counted
from tidegauge.tasks.record.conversation.members import names_in
from tidegauge.tasks.record.effects import tools_given

BYTES_WORTH_A_WORKER = 10_000_000


def analyze(
    paths: Annotated[Sequence[Path], Arg("PATH", "a log, a folder or mlflow:EXPERIMENT; each becomes a run")],
    out: Out,
    command: CommandLine,
    format: Annotated[str | None, Arg("--format FORMAT", "such as swe-agent, or module:object")] = None,
    mappings: Annotated[Sequence[str], Arg("--map OURS=THEIRS ...", "your columns or attributes")] = (),
    tools: Annotated[Sequence[str], Arg("--tool NAME=EFFECT", "what a tool does: 'save_*=edit'")] = (),
    members: Annotated[
        Sequence[str], Arg("--member NAME=OLD", "name a member, by its name or a phrase of its instructions")
    ] = (),
    scorer: Annotated[str | None, Arg("--scorer NAME", "which of a log's scores is the verdict")] = None,
    per_request: Annotated[bool, Arg("--per-request", "make each request by the person an episode")] = False,
    verdict_files: Annotated[Sequence[Path], Arg("--verdicts FILE", "which tasks were solved")] = (),
    horizon: Horizon = None,
    task_set: Annotated[str | None, Arg("--task-set NAME", "the benchmark that all the logs are of")] = None,
    metrics: Metrics = (),
    screen_threshold: Annotated[
        float | None, Arg("--screen-threshold X", "how far screenshots of one state may differ")
    ] = None,
    mlflow: Mlflow = True,
    n_jobs: Annotated[int, Arg("--n-jobs N", "workers; -1 for one a core")] = 2,
) -> Status:
    """Score existing logs, with no model call.

    By default, a log's content decides its format, its task ids decide the task
    set, whose longest episode is its horizon, and verdicts are found beside it.
    Give --verdicts once, or once for each PATH. --map names the columns of a
    table of steps or tasks, or task_id=ATTRIBUTE for traces.
    """
    format = format and formats.named(format)
    if n_jobs < -1 or n_jobs == 0:
        raise UserError("--n-jobs should be 1 or more, or -1 for one worker a core.")
    if screen_threshold is not None and not 0 <= screen_threshold < float("inf"):
        raise UserError(f"--screen-threshold should be 0 or more, not {screen_threshold}.")
    options = Options(
        columns=_columns(mappings),
        members=names_in(dict(each.partition("=")[::2] for each in members), "--member NAME=OLD"),
        scorer=scorer,
        per_request=per_request,
        screen_threshold=screen_threshold,
        tools=tools_given(tools),
    )
    custom, failures = metrics_named([*metrics]), list[str]()
    sweep = SweepFolder(Path(os.path.normpath(out.expanduser().absolute())))
    is_own_reader = ":" in (format or "")
    sources = find_sources(paths, sweep.path, knows_trials=not is_own_reader)
    verdicts = _verdicts_for(sources, verdict_files)
    try:
        tracked = MlflowOptions(enabled=mlflow, tracking_uri=None, experiment="tidegauge")
        with (
            terminate_like_ctrl_c(),
            sweep.locked(),
            tracking(tracked, sweep) as tracker,
            ExitStack() as stack,
        ):
            _check_destination(sweep)
            given = _gather(sources, verdicts, sweep)
            imported = [ImportedPath(*each) for each in zip(sources, verdicts, strict=True)]
            _read(Reader(sources, format, options, sweep), imported, sweep, n_jobs, is_own_reader)
            # The second core scores some of the episodes, and then draws. Until then it loads matplotlib.
            is_helped = _workers_for([batch for each in sources for batch in each.batches], n_jobs) > 1
            second = executor(1, forked=True, results_in=sweep.scratch)
            helper = stack.enter_context(second) if is_helped else None
            if helper:
                helper.submit(warm_up)
            for number, path in enumerate(imported):
                path.write(sweep.scratch / f"runs-{number}", given_is_shared=len(given) < len(sources))
            if len(verdict_files) == 1:
                _refuse_shared_verdicts(imported)
            _account_for(imported, format, scorer)
            if runs := [run for path in imported for run in path.runs]:
                settings = ImportSettings(options, horizon, task_set, shlex.join(command))
                horizons = install(imported, sweep, settings)
                failures = apply_custom_metrics(sweep.runs(), custom)
                (sweep.path / "by_kind.csv").unlink(missing_ok=True)
                results = analyse(sweep.runs(), helper=helper)
                if horizon or not all(run.profile.is_history for run in results):
                    _tell_of(horizons, asked=bool(horizon))
                publish.results(sweep, results, tracker, shlex.join(command), helper)
    except BrokenExecutor:
        say("Error: A worker died, as it does when memory runs out. --n-jobs 1 needs less of it.", "red")
        return Status.CRASHED
    except OSError as error:
        raise UserError(f"Cannot write in {sweep.path}: {error.strerror}. Check --out.") from error
    if faults := [fault for path in imported for fault in path.faults()]:
        say(f"{counted(len(faults), 'file')} could not be read:", "yellow")
        say("\n".join(f"  {plain(fault)}" for fault in faults), "yellow")
    return Status.of(complete=not (faults or failures or any(run.unplayed for run in runs)))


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


def _gather(sources: Sequence[Source], verdicts: Sequence[Verdicts | None], sweep: SweepFolder) -> set[Path]:
    """Fetches the traces that are in MLflow. Returns the files of verdicts, which are then no logs."""
    sweep.scratch.mkdir(exist_ok=True)
    given = {Path(os.path.normpath(each.path)) for each in verdicts if each}
    for number, source in enumerate(sources):
        if source.experiment is not None:
            download(source.experiment, traces := sweep.scratch / f"traces-{number}.jsonl")
            source.add(traces, traces.stat().st_size)
        source.batches = [batch for batch in source.batches if batch.path not in given]
    return given


def _workers_for(batches: Sequence[Batch], n_jobs: int) -> int:
    return worker_count(n_jobs) if sum(batch.size for batch in batches) > BYTES_WORTH_A_WORKER else 1


def _read(
    reader: Reader, into: Sequence[ImportedPath], sweep: SweepFolder, n_jobs: int, is_own_reader: bool
) -> None:
    batches = reader.new_batches()
    files, size = sum(len(batch.files) for batch in batches), sum(batch.size for batch in batches)
    unchanged = f"; {reader.files - files:,} more were read before" if files < reader.files else ""
    say(f"Reading {counted(files, 'file')} ({size / 1e6:,.1f} MB){unchanged}.")
    workers = _workers_for(batches, n_jobs)
    # Forks of a user's reader would share the files and connections that its module has opened.
    several = executor(workers, forked=not is_own_reader, results_in=sweep.scratch)
    with (
        several if workers > 1 and len(batches) > 1 else nullcontext() as pool,
        live_progress(reader.files, lambda: reader.progress, "files"),
    ):
        for source, contents in reader.read_all(pool):
            into[source].add(contents)


def _account_for(paths: Sequence[ImportedPath], format: str | None, scorer: str | None) -> None:
    for path in paths:
        if not (path.runs or path.faults()):
            advice = [*path.caveats()] or [
                "Name a table's columns with --map: episode=... action=... for one row a step, or "
                "task_id=... success=... for one row a task, given as a file. "
                f"--format takes module:object, or one of: {', '.join(formats.NAMES)}."
            ]
            kind = f"{format} log" if format else "log in a known format"
            raise UserError(f"{path.source.path} holds no {kind}.\n{advice[0]}")
    for path in paths:
        if path.runs:
            say(plain(path.summary()))
        for caveat in path.caveats():
            say(f"Warning: {plain(Secrets().hide(encodable(caveat)))}", "yellow")
    read = {name for path in paths for run in path.runs for name in run.formats}
    if scorer and read.isdisjoint(formats.WITH_SCORERS):
        say("Warning: --scorer has no effect, since these logs have no scores to choose from.", "yellow")


def _refuse_shared_verdicts(paths: Sequence[ImportedPath]) -> None:
    """One file cannot know how two runs did on a task."""
    uses = Counter(task for path in paths for task in path.verdicts.by_given)
    for task in (task for task, count in uses.items() if count > 1):
        raise UserError(
            f"Several PATHs have the task '{task}'. Give --verdicts once for each, in their order."
        )


def _tell_of(horizons: Sequence[int], asked: bool) -> None:
    longest = "the longest episode of each task set" if horizons[1:] else "the longest episode"
    turns = ", ".join([*map(str, horizons[:-1]), counted(horizons[-1], "turn")])
    say(f"Horizon: {turns} ({'--horizon' if asked else f'{longest}; --horizon sets another'}).", stderr=False)

"""Which files each run is read from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tidegauge.pipeline.importers.trial_folder import Trial
from tidegauge.tasks.common.errors import UserError

# MLflow keeps copies of our episodes.
_NEVER_SEARCHED = {"mlflow-artifacts", "node_modules", "__pycache__"}
_HISTORIES = {"projects", "sessions", "archived_sessions"}
_SIGNS_OF_A_HOME = {"shell-snapshots", "shell_snapshots", "file-history"}

MLFLOW = "mlflow:"
_PARTS_OF_A_TRIAL = {"agent", "agent-logs", "steps", "result.json", "results.json"}


@dataclass
class Batch:
    """Files that are read together: one log, the logs of one conversation, or those of one trial."""

    files: list[Path]
    trial: Path | None = None
    format: str | None = None
    """Known beforehand for a trial and for a conversation."""
    size: int = 0

    @property
    def path(self) -> Path:
        return self.trial or self.files[0]


@dataclass
class Source:
    """One PATH."""

    path: Path
    batches: list[Batch] = field(default_factory=list)
    experiment: str | None = None
    """In MLflow. Its traces are still to be fetched."""
    links: int = 0
    own_results: list[Path] = field(default_factory=list)
    """Our runs and sweeps further down, which would be pooled if they were read."""
    faults: list[str] = field(default_factory=list)

    def add(self, file: Path, size: int, trial: Batch | None = None) -> None:
        if trial:
            trial.files.append(file)
            trial.size += size
        else:
            self.batches.append(Batch([file], size=size))


def find_sources(paths: Sequence[Path], out: Path, *, knows_trials: bool) -> list[Source]:
    """One for each path, but a sweep's folder gives one for each of its runs.

    A user's own reader does without `knows_trials`, and so meets every file.
    """
    places: dict[Path, Path] = {}
    experiments = [each for each in paths if str(each).startswith(MLFLOW) and not each.exists()]
    for typed in paths:
        if typed in experiments:
            places[typed] = typed
            continue
        path = Path(os.path.normpath(typed.expanduser().absolute()))
        if not os.path.exists(path):  # noqa: PTH110 (pathlib raises where a folder is closed to us)
            raise UserError(f"{typed} does not exist. Give a log file, or a folder that holds logs.")
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{typed} is neither a file nor a folder. Save the log to a file first.")
        if path.resolve().is_relative_to(out.resolve()):
            raise UserError(f"{typed} lies in the folder for the results. Give another --out.")
        for place in _runs_of(path) or [path]:
            places.setdefault(place.resolve(), place)
    return [
        Source(place, experiment=str(place).removeprefix(MLFLOW))
        if place in experiments
        else _search(place, out.resolve(), knows_trials)
        for place in places.values()
    ]


def _search(path: Path, out: Path, knows_trials: bool) -> Source:
    around = _trial_around(path) if knows_trials else None
    source = Source(path, [around] if around else [])
    if path.is_file():
        source.add(path, path.stat().st_size, around)
        return source
    if _is_run(path):
        return Source(path, [Batch([path / "run.json"])])
    folders = [(path, around)]
    while folders:
        folder, trial = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            source.faults.append(f"{folder}: {error.strerror}")
            continue
        names = [entry.name for entry in entries]
        if folder is not path and _holds_our_results(folder, names):
            source.own_results.append(folder)
            continue
        if knows_trials and trial is None and (trial := _trial(folder, path, names)):
            source.batches.append(trial)
        below: list[Path] = []
        for entry in _without_working_files(folder, entries):
            place = folder / entry.name
            if entry.name.startswith(".") or entry.name in _NEVER_SEARCHED:
                continue
            if entry.is_symlink():
                source.links += 1
            elif entry.is_file():
                source.add(place, entry.stat().st_size, trial)
            elif entry.is_dir() and not (entry.name == out.name and place.resolve() == out):
                below.append(place)
        folders += [(each, trial) for each in reversed(below)]
    return source


def _without_working_files(folder: Path, entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    """A coding agent's home also holds backups of files and saved output, which may look like logs."""
    names = {entry.name for entry in entries}
    if names & _HISTORIES and (folder.name in (".claude", ".codex") or names & _SIGNS_OF_A_HOME):
        return [entry for entry in entries if entry.name in _HISTORIES]
    is_session = folder.with_name(f"{folder.name}.jsonl").is_file() if "tool-results" in names else False
    return [entry for entry in entries if not (is_session and entry.name == "tool-results")]


def _trial_around(path: Path) -> Batch | None:
    parts = (each for each in (path, *path.parents) if each.name.removesuffix(".gz") in _PARTS_OF_A_TRIAL)
    return next(filter(None, (_trial(each.parent, path) for each in parts)), None)


def _trial(folder: Path, root: Path, names: Sequence[str] | None = None) -> Batch | None:
    harness = Trial(folder, root, names=names).harness()
    return Batch([], folder, harness) if harness else None


def _holds_our_results(folder: Path, names: Sequence[str]) -> bool:
    return ("run.json" in names and _is_run(folder)) or ("runs" in names and bool(_runs_of(folder)))


def _is_run(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in ("run.json", "tasks.jsonl", "config.yaml"))  # noqa: PTH113


def _runs_of(sweep: Path) -> list[Path]:
    if not os.path.isdir(sweep / "runs"):  # noqa: PTH112 (pathlib raises where a folder is closed to us)
        return []
    found = (path.parent for path in sweep.glob("runs/*/run.json"))
    return sorted(run for run in found if _is_run(run) and run.resolve().is_relative_to(sweep.resolve()))

"""Which files each run is read from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tidegauge.tasks.errors import UserError

# MLflow keeps copies of our episodes.
_NEVER_SEARCHED = {"mlflow-artifacts", "node_modules", "__pycache__"}


@dataclass
class Source:
    """What becomes one run."""

    path: Path
    files: list[Path] = field(default_factory=list)
    size: int = 0
    links: int = 0
    own_results: list[Path] = field(default_factory=list)
    """Our runs and sweeps further down, which would be pooled if they were read."""
    faults: list[str] = field(default_factory=list)


def find_sources(paths: Sequence[Path], out: Path) -> list[Source]:
    """One for each path, but a sweep's folder gives one for each of its runs."""
    places: dict[Path, Path] = {}
    for typed in paths:
        path = Path(os.path.normpath(typed.expanduser().absolute()))
        if not os.path.exists(path):  # noqa: PTH110 (pathlib raises where a folder is closed to us)
            raise UserError(f"{typed} does not exist. Give a log file, or a folder that holds logs.")
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{typed} is neither a file nor a folder. Save the log to a file first.")
        if path.resolve().is_relative_to(out.resolve()):
            raise UserError(f"{typed} lies in the folder for the results. Give another --out.")
        for place in _runs_of(path) or [path]:
            places.setdefault(place.resolve(), place)
    return [_search(place, out.resolve()) for place in places.values()]


def _search(path: Path, out: Path) -> Source:
    if path.is_file():
        return Source(path, [path], path.stat().st_size)
    if _is_run(path):
        return Source(path, [path / "run.json"])
    source, folders = Source(path), [path]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            source.faults.append(f"{folder}: {error.strerror}")
            continue
        below: list[Path] = []
        for entry in entries:
            place = Path(entry.path)
            if entry.name.startswith(".") or entry.name in _NEVER_SEARCHED:
                continue
            if entry.is_symlink():
                source.links += 1
            elif entry.is_file():
                source.files.append(place)
                source.size += entry.stat().st_size
            elif entry.is_dir() and place.resolve() != out:
                (source.own_results if _is_run(place) or _runs_of(place) else below).append(place)
        folders += reversed(below)
    return source


def _is_run(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in ("run.json", "tasks.jsonl", "config.yaml"))  # noqa: PTH113


def _runs_of(sweep: Path) -> list[Path]:
    found = (path.parent for path in sweep.glob("runs/*/run.json"))
    return sorted(run for run in found if _is_run(run) and run.resolve().is_relative_to(sweep.resolve()))

"""Finding a task's verdict near its log, without straying into another run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.pipeline.importers.verdict_files import Verdicts, harness_verdicts

MOST_FOLDERS = 20_000
"""Looked at below any one neighbour of a log."""

_OF_LOGS = re.compile(r"trajs?|trajectories|logs|agent", re.IGNORECASE)
_OF_VERDICTS = re.compile(r"logs|results?|reports?|run_evaluation|eval(s|uations?|_\w+)?", re.IGNORECASE)
_MENTIONS_VERDICTS = re.compile(rb'"(resolved|resolved_ids|resolved_instances|ids_resolved)"\s*:')


@dataclass
class _Level:
    """The verdicts that one folder holds."""

    by_task: dict[str, list[Verdicts]] = field(default_factory=lambda: defaultdict(list))
    exhaustive: list[Verdicts] = field(default_factory=list)

    def on(self, task_id: str) -> list[tuple[bool, Path]]:
        named = [(each.by_task[task_id], each.path) for each in self.by_task.get(task_id, ())]
        return named or [(False, each.path) for each in self.exhaustive]


class NearbyVerdicts:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.used: set[Path] = set()
        self.contradictions: list[str] = []
        self.faults: dict[Path, str] = {}
        self._levels: dict[Path, _Level] = {}
        self._names: dict[Path, dict[str, set[str]]] = {}
        self._shared: dict[tuple[Path, str], bool] = {}

    def find(self, log: Path, task_id: str) -> bool | None:
        """The nearest wins. Where the nearest disagree, there is none."""
        levels = [
            found for folder in self._folders(log, task_id) if (found := self._level(folder).on(task_id))
        ]
        if not levels:
            return None
        verdict, path = levels[0][0]
        torn = any(other != verdict for other, _ in levels[0])
        if against := next((where for level in levels for other, where in level if other != verdict), None):
            outcome = "it is left unscored" if torn else "the first is nearer, and counts"
            self.contradictions.append(f"{path} and {against} disagree on {task_id}: {outcome}.")
        if torn:
            return None
        self.used.add(path)
        return verdict

    def _folders(self, log: Path, task_id: str) -> Iterator[Path]:
        """From the log upwards: through all of PATH, and to one folder above the run's own."""
        spare = 1
        for folder in log.parents:
            yield folder
            of_task = re.search(rf"(?<![^\W_]){re.escape(task_id.rpartition('/')[2])}(?![^\W_])", folder.name)
            if not (of_task or _OF_LOGS.fullmatch(folder.name) or folder.parent.is_relative_to(self.root)):
                spare -= 1
            if spare < 0 or (not of_task and self._has_rival(folder, log)):
                return

    def _has_rival(self, folder: Path, log: Path) -> bool:
        """Whether logs named like this folder's lie beside it, so that verdicts above could be either's."""
        suffix = Path(log.name.removesuffix(".gz")).suffix
        if (folder, suffix) not in self._shared:
            if folder.parent not in self._names:
                self._names[folder.parent] = _holders(folder.parent)
            self._shared[folder, suffix] = any(
                folder.name in holders and len(holders) > 1 and name.endswith(suffix)
                for name, holders in self._names[folder.parent].items()
            )
        return self._shared[folder, suffix]

    def _level(self, folder: Path) -> _Level:
        if folder not in self._levels:
            level = self._levels[folder] = _Level()
            for verdicts in filter(None, map(self._read, _candidates(folder))):
                for task_id in verdicts.by_task:
                    level.by_task[task_id].append(verdicts)
                level.exhaustive += [verdicts] * verdicts.others_failed
        return self._levels[folder]

    def _read(self, path: Path) -> Verdicts | None:
        if path.is_symlink() or not os.path.isfile(path):  # noqa: PTH113 (pathlib raises in a closed folder)
            return None
        log, expected = LogFile(path, self.root), path.name == "report.json"
        try:
            if not (expected or (expected := bool(_MENTIONS_VERDICTS.search(log.head)))):
                return None
            if log.json is None and log.first_record is None:
                raise Unreadable(f"it is cut off, or is not valid JSON ({log.json_fault or 'empty'})")
            return harness_verdicts(log)
        except Unreadable as error:
            if expected:
                self.faults[path] = str(error)
            return None


def _candidates(folder: Path) -> Iterator[Path]:
    """A folder's JSON files, its tasks' own reports, and those in folders with a name such as `logs`."""
    for top, below, names in _walk(folder, depth=0):
        yield from (top / name for name in names if _may_hold_verdicts(name))
        for child in below:
            if _OF_VERDICTS.fullmatch(child):
                for place, _, inside in _walk(top / child, depth=4):
                    near = place.parent == top
                    yield from (
                        place / name
                        for name in inside
                        if name == "report.json" or (near and _may_hold_verdicts(name))
                    )
            elif _is_task_report(top / child):
                yield top / child / "report.json"


def _is_task_report(folder: Path) -> bool:
    """A report on the task that its folder is named after, and so not that of a neighbouring run."""
    path = folder / "report.json"
    try:
        verdicts = path.is_file() and not folder.is_symlink() and harness_verdicts(LogFile(path, folder))
    except (Unreadable, OSError):
        return False
    return bool(verdicts and list(verdicts.by_task) == [folder.name])


def _may_hold_verdicts(name: str) -> bool:
    name = name.removesuffix(".gz")
    return name.endswith(".json") and not name.endswith(".traj.json")


def _holders(folder: Path) -> dict[str, set[str]]:
    """For each file name below a folder, the children in which it occurs; "" is the folder itself."""
    holders = defaultdict(set)
    for _, below, own in _walk(folder, depth=0):
        trees = {child: [names for *_, names in _walk(folder / child, depth=3)] for child in below}
        for child, listings in (trees | {"": [own]}).items():
            for name in (name for names in listings for name in names if name != "report.json"):
                holders[name.removesuffix(".gz")].add(child)
    return holders


def _walk(top: Path, depth: int) -> Iterator[tuple[Path, list[str], list[str]]]:
    if top.is_symlink() and depth:
        return
    for place, below, names in islice(os.walk(top), MOST_FOLDERS):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield Path(place), below, sorted(names)
        if len(Path(place).parts) - len(top.parts) >= depth:
            below.clear()

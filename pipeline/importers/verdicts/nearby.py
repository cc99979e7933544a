"""Finding a task's verdict near its log, without straying into another run."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.pipeline.importers.verdicts.files import Verdicts, harness_verdicts
from tidegauge.tasks.record.episode import Grading
from tidegauge.tasks.record.outcome_words import Outcome

MOST_FOLDERS = 20_000
"""Looked at below any one neighbour of a log."""

OF_LOGS = re.compile(r"trajs?|trajectories|logs|agent", re.IGNORECASE)
_OF_VERDICTS = re.compile(r"logs|results?|reports?|run_evaluation|eval(s|uations?|_\w+)?", re.IGNORECASE)
_MENTIONS_VERDICTS = re.compile(rb'"(resolved|resolved_ids|resolved_instances|ids_resolved)"\s*:')


class Judgement(NamedTuple):
    outcome: Outcome
    file: Verdicts
    task_id: str | None
    """As the file spells it. None if it lists only the successes, and this task is none of them."""

    @property
    def grading(self) -> Grading | None:
        return self.file.gradings.get(self.task_id or "")


class VerdictIndex:
    """The verdicts of some files, by task. Letter case counts only where it tells two tasks apart."""

    def __init__(self, files: Iterable[Verdicts]) -> None:
        self.files = [*files]
        self._exhaustive = [
            Judgement(Outcome(False), file, None) for file in self.files if file.others_failed
        ]
        self._exact: dict[str, list[Judgement]] = defaultdict(list)
        self._folded: dict[str, list[Judgement]] = defaultdict(list)
        for file in self.files:
            for task_id, outcome in file.by_task.items():
                self._exact[task_id].append(judgement := Judgement(outcome, file, task_id))
                self._folded[task_id.casefold()].append(judgement)

    def on(self, task_id: str, logged: Container[str] = ()) -> list[Judgement]:
        respelled = (each for each in self._folded.get(task_id.casefold(), ()) if each.task_id not in logged)
        return self._exact.get(task_id) or [*respelled] or self._exhaustive


class NearbyVerdicts:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.used: dict[Path, VerdictIndex] = {}
        """The folders at which verdicts were found, with all that each holds."""
        self.contradictions: list[str] = []
        self.faults: dict[Path, str] = {}
        self._folders: dict[tuple[Path, str], list[Path]] = {}
        self._levels: dict[Path, VerdictIndex] = {}
        self._faults_at: dict[Path, dict[Path, str]] = {}
        self._names: dict[Path, dict[str, set[str]]] = {}
        self._shared: dict[tuple[Path, str], bool] = {}

    def read_for(self, log: Path, task_id: str) -> list[Path]:
        """Reads all that may judge this task, and gives the folders that hold it, the nearest first."""
        if (log, task_id) not in self._folders:
            self._folders[log, task_id] = [*self._telling(log, task_id)]
        return self._folders[log, task_id]

    def find(self, log: Path, task_id: str, logged: Container[str]) -> Judgement | None:
        """The nearest wins. Where the nearest disagree, there is none."""
        folders = self.read_for(log, task_id)
        for folder in folders:
            self.faults |= self._faults_at[folder]
        levels = {each: found for each in folders if (found := self._level(each).on(task_id, logged))}
        if not levels:
            return None
        self.used |= {folder: self._level(folder) for folder in levels}
        nearest = next(iter(levels.values()))
        first = nearest[0]
        torn = any(other.outcome != first.outcome for other in nearest)
        all_found = [each for level in levels.values() for each in level]
        if against := next((each for each in all_found if each.outcome != first.outcome), None):
            outcome = "it is left unscored" if torn else "the first is nearer, and counts"
            self.contradictions.append(
                f"{first.file.path} and {against.file.path} disagree on {task_id}: {outcome}."
            )
        return None if torn else next((each for each in nearest if each.grading), first)

    def _telling(self, log: Path, task_id: str) -> Iterator[Path]:
        """The folders with verdicts, from the log upwards: through PATH, and to one above the run's own."""
        spare, passed = 1, list[Path]()
        depth = len(self.root.parts) if log.is_relative_to(self.root) else len(log.parts)
        for folder in log.parents:
            if self._level(folder).files or self._faults_at[folder]:
                # Looking for a rival means walking the neighbours, such as all of a home folder.
                if any(self._has_rival(each, log) for each in passed):
                    return
                yield folder
            if not _holds_word(folder.name, task_id.rpartition("/")[2]):
                passed.append(folder)
                spare -= not (OF_LOGS.fullmatch(folder.name) or len(folder.parts) > depth)
            if spare < 0:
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

    def _level(self, folder: Path) -> VerdictIndex:
        if folder not in self._levels:
            faults = self._faults_at[folder] = {}
            files = (self._read(path, faults) for path in _candidates(folder))
            self._levels[folder] = VerdictIndex(filter(None, files))
        return self._levels[folder]

    def _read(self, path: Path, faults: dict[Path, str]) -> Verdicts | None:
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
                faults[path] = str(error)
            return None


def _holds_word(name: str, word: str) -> bool:
    """With no letter or digit on either side. A pattern would have to be compiled for each task."""
    splits = ((name[:at], name[at + len(word) :]) for at in range(len(name) + 1) if name.startswith(word, at))
    return any(not (before[-1:].isalnum() or after[:1].isalnum()) for before, after in splits)


def _candidates(folder: Path) -> Iterator[Path]:
    """A folder's JSON files, its tasks' own reports, and those in folders with a name such as `logs`."""
    for _, _, below, names in _walk(folder, depth=0):
        yield from (folder / name for name in names if _may_hold_verdicts(name))
        for child in below:
            if _OF_VERDICTS.fullmatch(child):
                for level, place, _, inside in _walk(folder / child, depth=4):
                    yield from (
                        Path(place, name)
                        for name in inside
                        if name == "report.json" or (level == 0 and _may_hold_verdicts(name))
                    )
            elif _is_task_report(folder / child):
                yield folder / child / "report.json"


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
    for _, _, below, own in _walk(folder, depth=0):
        trees = {child: [names for *_, names in _walk(folder / child, depth=3)] for child in below}
        for child, listings in (trees | {"": [own]}).items():
            for name in (name for names in listings for name in names if name != "report.json"):
                holders[name.removesuffix(".gz")].add(child)
    return holders


def _walk(top: Path, depth: int) -> Iterator[tuple[int, str, list[str], list[str]]]:
    """Each folder after its level below the top, with the names of its folders and files."""
    if depth and top.is_symlink():
        return
    start = len(str(top).rstrip("/"))
    for place, below, names in islice(os.walk(top), MOST_FOLDERS):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield (level := place.rstrip("/").count("/", start)), place, below, sorted(names)
        if level >= depth:
            below.clear()

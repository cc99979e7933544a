"""Which runs a command line names, and which run of side A goes with which of side B."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple

from tidegauge.pipeline.analysis.comparisons.contrast import Match
from tidegauge.pipeline.analysis.comparisons.wording import listed, quoted
from tidegauge.pipeline.analysis.naming.labels import VERSION, all_settings, as_typed
from tidegauge.pipeline.analysis.naming.task_texts import differing_tasks
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.analysis.run_folders import run_folders
from tidegauge.pipeline.analysis.run_result import RunResult
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.tasks.common.errors import UserError

_SETTING = re.compile(r"[\w.]+=")
_FORMS = "Give two folders, or a sweep and two settings, such as: outputs/NAME model=big model=small"


class Selection(NamedTuple):
    folder: Path
    settings: str
    """As typed, such as `model=big,memory=full`. Empty for the whole folder."""
    runs: list[RunResult]


def select(arguments: Sequence[str], where: Sequence[str] = ()) -> list[Selection]:
    """One side or two. Each is a folder, narrowed by the setting that follows it and by all of `where`."""
    typed: list[tuple[Path, str]] = []
    for argument in arguments:
        if not _SETTING.match(argument) or Path(argument).exists():
            typed.append((Path(argument).expanduser(), ""))
        elif not typed:
            raise UserError(f"Name the sweep before {argument}. {_FORMS}")
        else:
            folder, taken = typed[-1]
            typed[len(typed) - (not taken) :] = [(folder, argument)]
    if len(typed) > 2:
        raise UserError(f"That names {len(typed)} sides. {_FORMS}. A comma joins the settings of one side.")
    read = cache(partial(runs_in, profiled=False))  # Both sides are often in one sweep.
    sides = [Selection(folder, text, _picked(folder, [text, *where], read)) for folder, text in typed]
    if len(sides) == 1 and len(runs := sides[0].runs) > 1:
        if len(runs) > 2:
            raise UserError(
                f"{sides[0].folder} has {len(runs)} runs. Name two sides, such as: {_example(runs)}"
            )
        return [sides[0]._replace(runs=[run]) for run in runs]
    return sides


def match(a: Sequence[RunResult], b: Sequence[RunResult]) -> list[Match]:
    """Runs go together if they met the same tasks, and agree on each setting that varies within a side."""
    if len(a) == len(b) == 1:
        if differing := differing_tasks(a[0].openings, b[0].openings):
            raise UserError(
                f"These logs cannot be paired: the id {differing[0]!r} names tasks with different texts. "
                "If they are the same tasks, analyze them with --task-set NAME."
            )
        return [Match(a[0], b[0])]
    if {run.folder.resolve() for run in a} & {run.folder.resolve() for run in b}:
        raise UserError(f"The same runs are on both sides. Pick by their settings, such as: {_example(a)}")
    matches = []
    for task_set in dict.fromkeys(run.task_set for run in a):
        sides = [[run for run in side if run.task_set == task_set] for side in (a, b)]
        keys = {key for side in sides for key in _varying(side)}
        pairs = starmap(Match, product(*sides))
        matches += [pair for pair in pairs if all(_agree(pair, key) for key in keys)]
    if not matches:
        in_a, in_b = (listed([*map(quoted, side)]) for side in (a, b))
        raise UserError(
            f"No run of A has a counterpart in B on the same tasks. A has {in_a}; B has {in_b}. "
            "Put a setting after each folder, such as model=a."
        )
    return matches


def narrowed(runs: list[RunResult], filters: Sequence[str], source: object) -> list[RunResult]:
    """The runs that have every setting in `filters`. A `*` in a value stands for any text."""
    for setting in _settings(filters):
        key, _, wanted = setting.partition("=")
        values = {run: setting_of(run, key) for run in runs}
        if not (known := [*dict.fromkeys(value for value in values.values() if value is not None)]):
            keys = ", ".join(dict.fromkeys(key for run in runs for key in keys_of(run)))
            raise UserError(f"The runs of {source} have no setting '{key}'. Pick them by: {keys}.")
        if not (runs := [run for run, value in values.items() if _same(value, wanted)]):
            raise UserError(f"No run of {source} has {setting}. There, {key} is: {', '.join(known)}.")
    return runs


def keys_of(run: RunResult) -> list[str]:
    """Those most likely to tell it from another run."""
    return ["task", *run.settings, *(["path"] if run.definition.imported else []), "task_set", "sweep", "run"]


def _picked(folder: Path, filters: Sequence[str], read: Callable[..., list[RunResult]]) -> list[RunResult]:
    version, filters = version_asked(folder, filters)
    runs = narrowed([*map(copy, read(folder, version=version))], filters, folder)
    # Of runs that were typed alike in sweeps that were then joined, the newest counts.
    latest = {repr([run.task_set, run.settings | {VERSION: ""}]): run for run in runs}
    return [run for run in latest.values() if run.uses_model] or [*latest.values()]


def version_asked(folder: Path, filters: Sequence[str]) -> tuple[int | None, list[str]]:
    """The number that `version=N` gives where a sweep has earlier versions, and the other settings."""
    settings, most = _settings(filters), max(map(len, SweepFolder(folder).cells()), default=1)
    asked = [each for each in settings if each.startswith(f"{VERSION}=")]
    if most == 1 or not asked:
        return None, settings
    if (number := asked[0].partition("=")[2]) not in map(str, range(1, most + 1)):
        raise UserError(f"No run of {folder} has {asked[0]}. There, the versions go from 1 to {most}.")
    return int(number), [each for each in settings if each not in asked]


def runs_in(
    folder: Path, horizon: int | None = None, version: int | None = None, *, profiled: bool = True
) -> list[RunResult]:
    folders = run_folders(folder, version)
    # A run of the last launch counts even with nothing scored: a gate must not overlook it.
    last = max((each.manifest for each in folders), key=lambda each: (each.launch, each.number))
    launched = [each.path for each in folders if each.manifest.command == last.command]
    return analyse(folders, launched, horizon, for_report=False, profiled=profiled)


def _settings(filters: Sequence[str]) -> list[str]:
    return [each.strip() for text in filters if text for each in re.split(r",(?=\s*[\w.]+=)", text)]


def setting_of(run: RunResult, key: str) -> str | None:
    place = {"run": run.folder.name, "sweep": run.folder.resolve().parents[1].name, "task_set": run.task_set}
    own = all_settings(run.definition) | place | run.settings
    if not run.uses_model and key in ("model", "memory"):
        return None
    return as_typed(own[key]) if key in own else None


def _same(value: str | None, wanted: str) -> bool:
    with suppress(ValueError):
        pattern = wanted.replace("[", "[[]").replace("?", "[?]")
        return value is not None and (fnmatchcase(value, pattern) or float(value) == float(wanted))
    return False


def _varying(runs: Sequence[RunResult]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.settings if key != VERSION)
    return [key for key in keys if len({run.settings[key] for run in runs if key in run.settings}) > 1]


def _agree(runs: Match, key: str) -> bool:
    if key == "logs":  # The logs of two sweeps share at most the end of their paths.
        return len({Path(run.definition.config.get("path", "")).name for run in runs}) == 1
    return len({run.settings[key] for run in runs if key in run.settings}) <= 1


def _example(runs: Sequence[RunResult]) -> str:
    key = next(iter(_varying(runs)), "run")
    values = [*dict.fromkeys(filter(None, (setting_of(run, key) for run in runs)))]
    return " ".join([str(runs[0].folder.parents[1]), *(f"{key}={value}" for value in values[:2])])

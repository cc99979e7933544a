"""Finishing the runs of `tidegauge gateway`, whether it was stopped or killed."""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from tidegauge.pipeline.execution.gateway.live_log import (
    LiveEpisodeLog,
    head_of,
    logs_in,
    undelivered,
)
from tidegauge.pipeline.store.journal import Journal
from tidegauge.pipeline.store.lines import Appender, Halt
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.contract import Task
from tidegauge.tasks.record.effects.tools import tools_of

NO_LIMIT_ON_TURNS = 100_000


def finish_runs(sweep: SweepFolder) -> None:
    """The sweep must be locked. Each step can be cut off, and taken again. It may raise an OSError."""
    folders = [*filter(_is_unfinished, map(RunFolder, sweep.manifests()))]
    for folder in folders:
        try:
            _store_open_logs(sweep, folder)
        except Halt as halt:
            raise halt.__cause__ or halt from None
        _finish(folder)
    if folders:
        _set_horizons([each for each in sweep.runs() if each.manifest.definition.served])


def finish_if_killed(path: Path) -> None:
    """For a command that only reads this run or sweep. A gateway that is running is left to itself."""
    path = path.expanduser().resolve()
    sweep = SweepFolder(path.parents[1] if RunFolder(path).exists else path)
    if any(sweep.path.glob("runs/*/conversations/*.open")):
        try:
            with suppress(UserError), sweep.locked():
                finish_runs(sweep)
        except OSError as error:
            raise UserError(
                f"The gateway of {sweep.path} was killed, and its last episodes cannot be stored there: "
                f"{error.strerror}. Copy the folder to where you can write."
            ) from error


def _is_unfinished(folder: RunFolder) -> bool:
    definition, path = folder.manifest.definition, folder.path
    return definition.served and bool(
        logs_in(path, "open")
        or (path / "parts").exists()
        or not (path / "episodes.jsonl").exists()
        or definition.config["max_turns"] == NO_LIMIT_ON_TURNS
    )


def _store_open_logs(sweep: SweepFolder, folder: RunFolder) -> None:
    def fail(halt: Halt) -> NoReturn:
        raise halt

    with closing(Appender(folder.path / "parts" / "gateway.jsonl")) as episodes:
        for path in logs_in(folder.path, "open"):
            log = LiveEpisodeLog.read(path, fail)
            if log.head and (size := log.standing.journal_size) is not None:
                journal = Journal(sweep.path, folder.manifest.journal, log.head.task_id, log.head.repeat)
                known = {call.key for call in (*log.so_far().calls(), *log.standing.undelivered)}
                paid = (undelivered(each) for each in journal.added_since(size) if each.request not in known)
                log.amend(
                    replace(log.standing, undelivered=[*log.standing.undelivered, *paid], journal_size=None)
                )
            log.store(episodes, tools_of(folder.manifest.definition.config))


def _finish(folder: RunFolder) -> None:
    if not (attempts := folder.endings()):
        shutil.rmtree(folder.path)
        return
    recorded = dict.fromkeys(task_id for task_id, _ in attempts)
    as_they_came = (head.task_id for head in map(head_of, logs_in(folder.path)) if head)
    tasks = [Task(task_id) for task_id in dict.fromkeys([*as_they_came, *recorded]) if task_id in recorded]
    repeats = max(repeat + 1 for _, repeat in attempts)
    folder.save(replace(folder.manifest, planned=len(attempts), repeats=repeats), tasks)
    folder.merge()


def _set_horizons(folders: Sequence[RunFolder]) -> None:
    """The runs with no limit on turns share one: their longest episode, as imported logs do."""
    unlimited = [each for each in folders if "max_turns" not in each.manifest.definition.typed]
    longest = max((len(episode.turns) for each in unlimited for episode in each.episodes()), default=1)
    for folder in unlimited:
        folder.manifest.definition.config["max_turns"] = max(1, longest)
        folder.save(folder.manifest, ())

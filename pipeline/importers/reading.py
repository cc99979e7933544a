"""A worker's job: one file, read into a spool of episodes that only lack their number and verdict."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Ending, Episode

_LOG_NAME = re.compile(r"(\.traj|\.traj\.json|\.eval|^traj\.jsonl|^trajectory\.json)$")
_LOG_KEY = re.compile(
    rb'"(traj|trajectory|trajectory_format|history|messages|role|action|steps|turns|simulations|eval'
    rb'|schema_version|exit_status|task_id|instance_id)"\s*:'
)


class Head(Struct):
    """What the parent must know of one line of the spool."""

    task_id: str
    task_kind: str | None
    repeat: int | None
    turns: int
    success: bool | None
    stop: Stop | None
    ending: Ending
    model: str | None
    recorded: bool
    """Already a record of ours, which reads back as it was written."""


class FileContents(Struct):
    spool: Path
    format: str | None = None
    """None for a file that is no log."""
    heads: list[Head] = field(default_factory=list)
    fault: str | None = None


def read_file(path: Path, root: Path, insisted: str | None, options: Options, spool: Path) -> FileContents:
    """The episodes before a break in the file are kept."""
    reading, log = FileContents(spool), LogFile(path, root)
    for head, line in _episodes(log, insisted, options, reading):
        with spool.open("ab") as file:
            file.write(line + b"\n")
        reading.heads.append(head)
    return reading


def _episodes(
    log: LogFile, insisted: str | None, options: Options, reading: FileContents
) -> Iterator[tuple[Head, bytes]]:
    try:
        reading.format = _format_of(log, insisted, options)
        if reading.format is None:
            reading.fault = _damage(log)
            return
        for found in formats.load(reading.format).read(log, options):
            episode = found if isinstance(found, Episode) else to_episode(found, found.repeat or 0)
            line = msgspec.json.encode(episode)
            # Structs take any value, and one of the wrong type would later spoil the whole run.
            msgspec.json.decode(line, type=Episode)
            yield _head(found, episode), line
    except UserError:
        raise
    except Unreadable as error:
        reading.fault = str(error)
    except Exception as error:
        # Logs come in more shapes than any reader foresees, and one odd file must not cost the rest.
        cause = _damage(log) or f"{type(error).__name__}: {error}"
        reading.fault = f"it is not laid out as a {reading.format or 'known'} log is ({cause})"


def _format_of(log: LogFile, insisted: str | None, options: Options) -> str | None:
    if insisted and log.path == log.root:
        return insisted
    names = [insisted] if insisted else formats.NAMES
    return next((name for name in names if formats.load(name).recognises(log, options)), None)


def _damage(log: LogFile) -> str | None:
    """What is wrong with a file that looks like a log, if anything is."""
    try:
        named = _LOG_NAME.search(log.name)
        if not (named or _LOG_KEY.search(log.head) or log.path == log.root):
            return None
        if log.json is not None or log.first_record is not None:
            return None
    except Unreadable as error:
        return str(error)
    if log.json_fault and (named or log.name.lower().endswith((".json", ".jsonl", ".ndjson"))):
        return f"it is cut off, or is not valid JSON ({log.json_fault})"
    if named:
        return "its content is not that of a log" if log.head.strip() else "it is empty"
    return None


def _head(found: Trajectory | Episode, episode: Episode) -> Head:
    stop, model = (found.stop, found.model) if isinstance(found, Trajectory) else (_stop(episode), None)
    return Head(
        task_id=episode.task_id,
        task_kind=episode.task_kind,
        repeat=found.repeat,
        turns=len(episode.turns),
        success=episode.success,
        stop=stop,
        ending=episode.ending,
        model=model,
        recorded=found is episode,
    )


def _stop(episode: Episode) -> Stop | None:
    match episode.ending:
        case "solved" | "failed" | "unknown":
            return None
        case stop:
            return stop

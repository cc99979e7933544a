"""A worker's job: a batch of files, read into a spool of episodes that lack only a number and a verdict."""

import re
from collections.abc import Iterator
from copy import copy
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct, field

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Found, Notice, Options, Stated, Trajectory, Unreadable
from tidegauge.pipeline.importers.convert import encodable, to_episode
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.pipeline.importers.sources import Batch
from tidegauge.pipeline.importers.trial_folder import Trial
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.record.episode import Ending, Episode, Usage
from tidegauge.tasks.record.outcome_words import Stop, outcome_of

_LOG_NAME = re.compile(r"(\.traj|\.traj\.json|\.eval|^traj\.jsonl|^trajectory\.json)$")
_LOG_KEY = re.compile(
    rb'"(traj|trajectory|trajectory_format|history|messages|role|action|steps|turns|simulations|eval'
    rb'|schema_version|exit_status|task_id|instance_id)"\s*:'
)

_PLAIN = Options()


class EpisodeHead(Struct, kw_only=True):
    """What the parent must know of one line of the spool."""

    task_id: str
    task_kind: str | None
    opening: str
    repeat: int | None
    turns: int
    success: bool | None
    stop: Stop | None
    ending: Ending
    recorded: bool = False
    """Already a record of ours, which reads back as it was written."""
    model: str | None = None
    run: str | None = None
    attempt_id: str | None = None
    precedence: float = 0
    tried: Usage | None = None
    """What it consumed, if other versions of its attempt may have been paid for too."""
    replaced: list[Usage] = field(default_factory=list)
    """What those consumed."""

    @property
    def lacks_a_verdict(self) -> bool:
        return self.success is None and not self.recorded


class Contents(Struct):
    path: Path
    spool: Path
    format: str | None = None
    """None for a file that is no log."""
    heads: list[EpisodeHead] = field(default_factory=list)
    links: list[str] | None = None
    """For a file that waits to be read together with those that share one of these."""
    stated: list[Stated] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    secrets: set[bytes] = field(default_factory=set)
    fault: str | None = None
    is_cached: bool = False
    """Its spool stays for the next analysis."""


class Reading(Struct, frozen=True):
    """How the files of one PATH are read."""

    root: Path
    insisted: str | None
    options: Options
    secrets: Secrets


def read_batch(batch: Batch, reading: Reading, spool: Path) -> Contents:
    """The episodes before a break in a file are kept. With no episodes, there is no spool."""
    secrets, contents = copy(reading.secrets), Contents(batch.path, spool, batch.format)
    secrets.found = contents.secrets
    episodes = _episodes(batch, reading, contents, secrets)
    if first := next(episodes, None):
        with spool.open("wb") as file:
            for head, line in chain([first], episodes):
                file.writelines([line, b"\n"])
                contents.heads.append(head)
    contents.fault = contents.fault and secrets.hide(encodable(contents.fault))
    return contents


def encoded(
    found: Trajectory | Episode, file: Path, secrets: Secrets, options: Options = _PLAIN
) -> tuple[EpisodeHead, bytes]:
    episode = (
        found
        if isinstance(found, Episode)
        else to_episode(found, found.repeat or 0, str(file), options.tools, options.members)
    )
    line = secrets.hide_in_json(msgspec.json.encode(episode))
    # Structs take any value, and one of the wrong type would later spoil the whole run.
    episode = msgspec.json.decode(line, type=Episode)
    head = EpisodeHead(
        task_id=episode.task_id,
        task_kind=episode.task_kind,
        opening=episode.opening,
        repeat=found.repeat,
        turns=episode.length,
        success=episode.success,
        stop=found.stop if isinstance(found, Trajectory) else outcome_of(episode.ending).stop,
        ending=episode.ending,
        recorded=isinstance(found, Episode),
    )
    if isinstance(found, Trajectory):
        head.model, head.run = (name and secrets.hide(encodable(name)) for name in (found.model, found.run))
        head.attempt_id, head.precedence = found.attempt_id, found.precedence
        head.tried = episode.usage if found.is_a_try else None
    return head, line


def _episodes(
    batch: Batch, reading: Reading, contents: Contents, secrets: Secrets
) -> Iterator[tuple[EpisodeHead, bytes]]:
    root, insisted, options = reading.root, reading.insisted, reading.options
    log = LogFile(batch.path, root)
    try:
        if batch.trial:
            trial = Trial(batch.trial, root, batch.files, insisted, options)
            all_found = formats.harness(str(batch.format)).read_trial(trial, options)
        elif batch.format:
            all_found = formats.read(batch.format, [LogFile(path, root) for path in batch.files], options)
        else:
            all_found = _of_one_file(log, insisted, options, contents)
        for found in all_found:
            if isinstance(found, Stated):
                contents.stated.append(found)
            elif isinstance(found, Notice):
                contents.notices.append(Notice(secrets.hide(encodable(found.text)), found.is_fault))
            else:
                yield encoded(found, batch.path, secrets, options)
    except UserError as error:
        raise UserError(secrets.hide(encodable(str(error)))) from None
    except Unreadable as error:
        contents.fault = str(error)
    except Exception as error:
        # Logs come in more shapes than any reader foresees, and one odd file must not cost the rest.
        cause = (not batch.format and _damage(log)) or f"{type(error).__name__}: {error}"
        contents.fault = f"it is not laid out as a {contents.format or 'known'} log is ({cause})"


def _of_one_file(log: LogFile, insisted: str | None, options: Options, contents: Contents) -> Iterator[Found]:
    is_named = insisted and log.path == log.root
    contents.format = insisted if is_named else formats.recognised(log, insisted, options)
    if contents.format is None:
        contents.fault = _damage(log)
    elif log.path != log.root and formats.is_spread(format := formats.load(contents.format)):
        contents.links = [*map(encodable, format.links(log, options))]
    else:
        yield from formats.read(contents.format, [log], options)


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

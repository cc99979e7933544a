"""A log as a file: its entries, its neighbours, and what its name and its place say."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Unreadable
from tidegauge.tasks.custom.tables.csv_table import BadRow, Cells, CsvTable


def first(log: Log) -> Any:
    """A file's first entry, whether it holds one, a list of them, or one a line."""
    value = log.first_record if log.json is None else log.json
    return value[0] if isinstance(value, list) and value else value


def damaged(log: Log, *keys: str) -> bool:
    """Whether a file opens as JSON with these keys, but does not parse: it must not be passed over."""
    return (
        log.json is None
        and log.first_record is None
        and log.head.lstrip()[:1] in (b"{", b"[")
        and all(f'"{key}":'.encode() in log.head for key in keys)
    )


def whole(log: Log) -> Any:
    if log.json is None:
        raise Unreadable(f"{log.name} is not valid JSON; it may have been cut off while it was written")
    return log.json


def entries(log: Log) -> Iterator[tuple[str, Any]]:
    """The entries of a file that holds one, a list of them, or one a line, each with its place."""
    if log.json is None and log.first_record is not None:
        yield from ((f"line {line}", record) for line, record in log.records())
    elif isinstance(whole(log), list):
        yield from ((f"entry {position}", entry) for position, entry in enumerate(log.json, 1))
    else:
        yield "", log.json


def csv_rows(table: CsvTable) -> Iterator[tuple[str, Cells]]:
    """Each with its place."""
    try:
        yield from ((f"line {line}", cells) for line, cells in table.rows())
    except BadRow as error:
        raise Unreadable(str(error)) from error


@contextmanager
def within(place: str) -> Iterator[None]:
    """Adds the place to the cause of what is unreadable there."""
    try:
        yield
    except Unreadable as error:
        raise Unreadable(f"{place}: {error}" if place else str(error)) from error


def beside(log: Log, relative: str) -> Log | None:
    """A folder that was gzipped file by file keeps its layout, but not its names."""
    return log.beside(relative) or log.beside(f"{relative}.gz")


def stem(log: Log) -> str:
    """What a file's name says of its task. A name that all such files share leaves that to the folder."""
    name = log.name
    for suffix in (".jsonl", ".json", ".traj", ".log", ".txt"):
        name = name.removesuffix(suffix)
    shared = name in ("trajectory", "traj", "messages", "events", "history", "")
    folder = log.path.absolute().parent
    return (folder.parent if folder.name == "agent" else folder).name if shared else name


def is_given(log: Log) -> bool:
    """Whether the file is the PATH itself."""
    return log.path == log.root


def below_root(log: Log) -> Path:
    inside = log.path.parent.is_relative_to(log.root)
    return (log.path.parent.relative_to(log.root) if inside else Path()) / log.name


def episode_name(log: Log) -> str:
    """For a file that is one episode. Its folders tell it from others of its name."""
    return below_root(log).with_suffix("").as_posix()

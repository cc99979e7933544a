"""The files of one ATIF episode: its continuations, and its subagents' trajectories."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from tidegauge.pipeline.importers.contract import Log, Unreadable
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.pipeline.importers.parsing.fields import Object, at, objects, string
from tidegauge.pipeline.importers.parsing.files import whole


def steps_of(record: Any) -> list[Object]:
    steps = objects(at(record, "steps"), "steps")
    for position, step in enumerate(steps, 1):
        if step.get("source") not in ("agent", "user", "system"):
            raise Unreadable(f"the `source` of step {position} is not agent, user or system")
    return steps


def results_of(step: Object) -> list[Object]:
    if not isinstance(step.get("observation") or {}, dict):
        raise Unreadable("the `observation` of a step is not an object with `results`")
    return objects(at(step, "observation", "results") or [], "observation.results")


def continued(log: Log) -> list[Object]:
    records, seen = [whole(log)], {log.path.resolve()}
    while name := string(at(records[-1], "continued_trajectory_ref")):
        following = _referenced(log, name)
        if following is None:
            raise Unreadable(f"it continues in {name!r}, which is missing or outside the folder being read")
        log = following
        if log.path.resolve() in seen:
            raise Unreadable(f"its continuations lead in a circle, back to {name!r}")
        seen.add(log.path.resolve())
        records.append(whole(log))
    return records


def _referenced(log: Log, name: str) -> Log | None:
    return log.referenced(name) or log.referenced(f"{name}.gz")


def is_a_part(log: Log) -> bool:
    """Whether the file is a continuation or a subagent's, which only the file that names it can tell."""
    path = log.path.resolve()
    above = _referenced(log, "../trajectory.json")
    return (
        log.name.startswith("trajectory.summarization-")
        or path in _parts_in(path.parent, path.parent.stat().st_mtime_ns)
        or (above is not None and path in _parts_of(above))
    )


@lru_cache(maxsize=16)
def _parts_in(folder: Path, changed_at: int) -> frozenset[Path]:
    """Cached until the folder changes, or one of n files would be read n times."""
    files = (path for path in folder.glob("*.json*") if path.is_file() and not path.is_symlink())
    return frozenset(part for path in files for part in _parts_of(LogFile(path, folder)))


def _parts_of(log: Log) -> set[Path]:
    names = []
    # A broken file is reported when its own turn comes.
    with suppress(Unreadable):
        if b'"ATIF-v' in log.head:
            names.append(at(log.json, "continued_trajectory_ref"))
            for result in (result for step in steps_of(log.json) for result in results_of(step)):
                references = objects(result.get("subagent_trajectory_ref") or [], "subagent_trajectory_ref")
                names += [reference.get("trajectory_path") for reference in references]
    files = (_referenced(log, name) for name in names if string(name))
    return {file.path.resolve() for file in files if file} - {log.path.resolve()}

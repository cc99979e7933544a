"""The shapes in which verdicts are written down."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.pipeline.importers.logfile import LogFile
from tidegauge.tasks.errors import UserError

_IDS = ("task_id", "instance_id", "episode", "task", "id")
_VERDICTS = ("success", "resolved", "is_resolved", "verdict", "solved", "passed")
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["true", "t", "yes", "y", "pass", "passed", "success", "solved", "resolved"], True),
    **dict.fromkeys(["false", "f", "no", "n", "fail", "failed", "failure", "unsolved", "unresolved"], False),
    **dict.fromkeys(["", "-", "none", "null", "nan", "na", "n/a", "unknown"], None),
}
_RESOLVED = ("resolved_ids", "ids_resolved", "resolved")
_UNRESOLVED = ("unresolved_ids", "ids_unresolved", "unresolved", "empty_patch_ids", "error_ids")


@dataclass
class Verdicts:
    path: Path
    by_task: dict[str, bool] = field(default_factory=dict)
    others_failed: bool = False
    """A leaderboard's file lists no failures: any other task of its run is one."""


def harness_verdicts(log: LogFile) -> Verdicts | None:
    """None for a file in none of the shapes that evaluation harnesses write."""
    content = log.json
    if not isinstance(content, dict):
        return None
    if isinstance(content.get("resolved"), bool):
        task_id = content.get("instance_id", log.path.parent.name if log.name == "report.json" else None)
        return None if task_id is None else Verdicts(log.path, {str(task_id): content["resolved"]})
    if any(isinstance(content.get(key), list) for key in _RESOLVED):
        by_task = dict.fromkeys(_listed(content, _UNRESOLVED), False)
        by_task |= dict.fromkeys(_listed(content, _RESOLVED), True)
        lists_failures = any(isinstance(content.get(key), list) for key in _UNRESOLVED)
        return Verdicts(log.path, by_task, isinstance(content.get("resolved"), list) and not lists_failures)
    reports: list[tuple[Any, Any]] = list(content.items())
    if isinstance(content.get("instances"), list):
        reports = [(each.get("instance_id"), each) for each in content["instances"] if isinstance(each, dict)]
    by_task = {
        str(task_id): report["resolved"]
        for task_id, report in reports
        if isinstance(report, dict) and isinstance(report.get("resolved"), bool)
    }
    return Verdicts(log.path, by_task) if by_task else None


def given_verdicts(path: Path) -> Verdicts:
    """`--verdicts`: a harness's file, a map from task to verdict, or a table."""
    log = LogFile(path.expanduser().absolute(), path)
    try:
        verdicts = harness_verdicts(log) or Verdicts(log.path, _gathered(_entries(log)))
    except (Unreadable, csv.Error) as error:
        raise UserError(f"--verdicts {path}: {error}.") from error
    if not (verdicts.by_task or verdicts.others_failed):
        raise UserError(f"--verdicts {path} holds no verdict. It should have task_id and success.")
    return verdicts


def _listed(content: dict[str, Any], keys: Iterable[str]) -> list[str]:
    return [str(task_id) for key in keys if isinstance(content.get(key), list) for task_id in content[key]]


def _entries(log: LogFile) -> Iterator[tuple[str, object, object]]:
    """Where each stands, its task, and its verdict as written."""
    content = log.json
    if isinstance(content, dict) and not _fields(content):
        for key, value in content.items():
            if isinstance(value, dict):
                named = {_name(name): each for name, each in value.items()}
                # OSWorld groups its scores by domain.
                verdict = next((name for name in _VERDICTS if name in named), None)
                group = {key: named[verdict]} if verdict else value
                yield from ((f"'{task}'", task, each) for task, each in group.items())
            else:
                yield f"'{key}'", key, value
    elif isinstance(content, list):
        yield from (_entry(f"item {number}", record) for number, record in enumerate(content, 1))
    elif content is not None or log.first_record is not None:
        records = log.records() if content is None else [(1, content)]
        yield from (_entry(f"line {number}", record) for number, record in records)
    elif log.json_fault:
        raise Unreadable(f"it is not valid JSON ({log.json_fault})")
    else:
        yield from _rows(log.text)


def _entry(where: str, record: Any) -> tuple[str, object, object]:
    if not (isinstance(record, dict) and (fields := _fields(record))):
        raise Unreadable(f"{where} lacks task_id or success")
    values = list(record.values())
    return where, values[fields[0]], values[fields[1]]


def _rows(text: str) -> Iterator[tuple[str, object, object]]:
    """The header is the first row that names both columns, under whichever separator makes it so."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        if header := next((row for row in rows if _fields(row)), None):
            break
    else:
        raise Unreadable("no row names the columns task_id and success. Add that header, and save as UTF-8")
    task, verdict = _fields(header) or (0, 0)
    for row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise Unreadable(f"line {rows.line_num} has more cells than the header")
        cells = row + [""] * len(header)
        if (cells[task].strip() or cells[verdict].strip()) and row != header:
            yield f"line {rows.line_num}", cells[task], cells[verdict]


def _fields(names: Iterable[str]) -> tuple[int, int] | None:
    """The places of the task and of the verdict."""
    spelled = [_name(name) for name in names]
    task, verdict = ([spelled.index(name) for name in kind if name in spelled] for kind in (_IDS, _VERDICTS))
    return (task[0], verdict[0]) if task and verdict else None


def _name(written: str) -> str:
    name = re.sub(r"[\s_-]+", "_", written.strip().lower())
    return {"taskid": "task_id", "instanceid": "instance_id"}.get(name, name)


def _gathered(entries: Iterable[tuple[str, object, object]]) -> dict[str, bool]:
    by_task: dict[str, bool] = {}
    for where, task, written in entries:
        if task is None or not (task_id := str(task).strip()):
            raise Unreadable(f"{where} has a verdict but no task_id")
        verdict = _verdict(written, where)
        if verdict is not None and by_task.setdefault(task_id, verdict) != verdict:
            raise Unreadable(f"{where} contradicts an earlier verdict on '{task_id}'. Give one for each task")
    return by_task


def _verdict(written: object, where: str) -> bool | None:
    word = str(written).strip().lower()
    if word in _WORDS:
        return _WORDS[word]
    if re.fullmatch(r"[01]([.,]\d+)?", word) and (score := float(word.replace(",", "."))) <= 1:
        return score >= 1 - 1e-6
    raise Unreadable(
        f"{where} has the verdict '{str(written)[:40]}'. Write true, false or a score from 0 to 1"
    )

"""Any log, as a table of steps: CSV, TSV, Parquet, JSON Lines or nested JSON."""

from collections.abc import Iterator
from typing import Any, get_args

import msgspec

from tidegauge.pipeline.importers import table_columns, table_files, table_json
from tidegauge.pipeline.importers.contract import Log, Move, Options, Stop, Trajectory, Unreadable
from tidegauge.pipeline.importers.remainder import rejoined
from tidegauge.pipeline.importers.table_episodes import ActionRow, agreed, episodes
from tidegauge.tasks.record import Episode


def recognises(log: Log, options: Options) -> bool:
    if _is_parquet(log):
        names = table_files.parquet_names(log)
        return names is None or table_columns.likeness(names, options.columns) > 0
    if _is_json(log):
        if log.first_record is None and log.json is None:  # a damaged table is reported, not passed over
            return all(f'"{name}":'.encode() in log.head for name in table_columns.REQUIRED)
        return table_json.json_likeness(log, options.columns) > 0
    header = table_files.find_header(log, options.columns)
    # Prose and source code list such words too, so only a file named as a table may nearly fit.
    return header.likeness >= (1 if log.name.lower().endswith((".csv", ".tsv")) else table_columns.EXACT)


def read(log: Log, options: Options) -> Iterator[Trajectory | Episode]:
    if _is_parquet(log):
        rows = table_files.parquet_rows(log, options.columns)
    elif _is_json(log):
        rows = table_json.json_rows(log, options.columns)
    else:
        rows = table_files.text_rows(log, options.columns)
    steps = None
    for steps in episodes(rows):
        yield _exported(steps) if agreed(steps, "episode_record") else _trajectory(steps)
    if steps is None:
        raise Unreadable("the table has no rows.")


def _is_parquet(log: Log) -> bool:
    return log.head.startswith(b"PAR1")


def _is_json(log: Log) -> bool:
    start = log.head.decode("utf-8-sig", errors="ignore").lstrip()
    opens_so = start.removeprefix("[").lstrip().startswith("{")
    return opens_so or log.name.lower().endswith((".json", ".jsonl", ".ndjson"))


def _trajectory(steps: list[ActionRow]) -> Trajectory:
    ending, success = agreed(steps, "ending"), _verdict(steps)
    turns = [step for step in steps if not step.stepless]
    following = [step.state or "" for step in turns[1:]]
    return Trajectory(
        task_id=agreed(steps, "task_id") or steps[0].episode or "",
        repeat=agreed(steps, "repeat"),
        task_kind=agreed(steps, "task_kind"),
        moves=[_move(step, after) for step, after in zip(turns, [*following, ""], strict=False)],
        success=success,
        stop=ending if ending in get_args(Stop) else None,
    )


def _move(step: ActionRow, next_state: str) -> Move:
    action = step.action.strip()
    return Move(
        action=action,
        observation=(next_state if step.observation is None else step.observation).strip(),
        state=(step.state or "").strip() or None,
        kind=step.kind or (action.lower() if action.lower() in ("finish", "give_up") else None),
        valid=step.valid is not False,
        progress=step.progress,
    )


def _verdict(steps: list[ActionRow]) -> bool | None:
    success: bool | None = agreed(steps, "success")
    ending: str | None = agreed(steps, "ending")
    if ending not in ("solved", "failed"):
        return success
    if success not in (None, ending == "solved"):
        raise Unreadable(f"{steps[-1].where}: the ending is {ending!r}, but success is {success}. Fix one.")
    return ending == "solved"


def _exported(steps: list[ActionRow]) -> Episode:
    """A table of our own, whose record columns hold all that the others do not."""
    columns = {name: agreed(steps, name) for name in ("task_id", "repeat", "task_kind")}
    columns |= {"success": _verdict(steps), "ending": agreed(steps, "ending") or "unknown"}
    if columns["success"] and columns["ending"] not in ("solved", "error"):
        raise Unreadable(f"{steps[-1].where}: success is true, but the ending is {columns['ending']!r}.")
    turns = [
        _record(step.turn_record, step)
        | {"state": step.state or "", "observation": step.observation or "", "action": step.action}
        | {"valid": step.valid is not False, "progress": step.progress, "kind": step.kind}
        for step in steps
        if not step.stepless
    ]
    return rejoined(_record(agreed(steps, "episode_record"), steps[-1]) | columns, turns)


def _record(cell: str | None, step: ActionRow) -> dict[str, Any]:
    try:
        return msgspec.json.decode(cell or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(f"{step.where}: a record cell is damaged: {error}. Export the run again.") from error

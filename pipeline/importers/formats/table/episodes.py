"""Gathering a table's rows, in any order, into episodes."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import msgspec
from msgspec import Struct

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.pipeline.importers.formats.table.columns import shown
from tidegauge.pipeline.importers.formats.table.files import Row
from tidegauge.tasks.custom.tables import cells
from tidegauge.tasks.record.outcome_words import read_ending, read_truth, read_verdict


class ActionRow(Struct, array_like=True, gc=False):
    """One row, with its cells read."""

    where: str
    episode: str | None = None
    turn: int | None = None
    action: str = ""
    observation: str | None = None
    state: str | None = None
    progress: float | None = None
    kind: str | None = None
    valid: bool | None = None
    task_id: str = ""
    repeat: int | None = None
    task_kind: str | None = None
    success: bool | None = None
    stop: str | None = None
    """What the `success` column says in place of a verdict."""
    ending: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    turn_record: str | None = None
    episode_record: str | None = None
    stepless: bool = False
    """The row stands for an episode with no turns."""


_remembering = lru_cache(maxsize=4096)
"""For the columns in which every episode has much the same cells."""
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["action", "observation", "state", "task_id"], str),
    **dict.fromkeys(["episode", "kind", "task_kind", "turn_record", "episode_record"], cells.name),
    **dict.fromkeys(["turn", "repeat"], _remembering(cells.count)),
    **dict.fromkeys(["valid", "stepless"], _remembering(read_truth)),
    **dict.fromkeys(["prompt_tokens", "completion_tokens", "cached_tokens"], cells.tokens),
    "cost_usd": cells.dollars,
    "progress": cells.share,
    "success": _remembering(read_verdict),
    "ending": _remembering(read_ending),
}


def episodes(rows: Iterable[Row], only: str | None = None) -> Iterator[list[ActionRow]]:
    """Each episode's rows in the order of its turns. They are sorted on disk, so memory holds one episode.

    `only` names the episode of a table that has no column for it.
    """
    order: dict[str | None, int] = {}
    steps = (step for where, row in rows if (step := _step(where, row, only)))
    keyed = ((order.setdefault(s.episode, len(order)), s.turn, msgspec.msgpack.encode(s)) for s in steps)
    decode = msgspec.msgpack.Decoder(ActionRow).decode
    with closing(sqlite3.connect("")) as store:
        store.execute("CREATE TABLE steps (episode, turn, step)")
        store.executemany("INSERT INTO steps VALUES (?, ?, ?)", keyed)
        store.execute("CREATE INDEX in_order ON steps (episode, turn)")
        stored = store.execute("SELECT episode, step FROM steps ORDER BY episode, turn, rowid")
        for _, group in groupby(stored, itemgetter(0)):
            for attempt in _attempts([decode(step) for _, step in group]):
                _check_turns(attempt)
                yield attempt


def agreed(steps: list[ActionRow], column: str) -> Any:
    """What an episode's rows say in a column that is about the whole episode. None if they are silent."""
    values = [*map(attrgetter(column), steps)]
    said = [value for value in dict.fromkeys(values) if value not in (None, "")]
    if len(said) > 1:
        first, other = (steps[values.index(value)] for value in said[:2])
        raise Unreadable(
            f"{other.where}: episode {shown(other.episode)} has {column} {shown(said[1])}, but "
            f"{shown(said[0])} on {first.where}. Give it on the last row only, or alike on all."
        )
    return said[0] if said else None


def _step(where: str, row: dict[str, Any], only: str | None) -> ActionRow | None:
    step = ActionRow(where, only)
    for column, cell in row.items():
        try:
            value = _READERS[column](cell if isinstance(cell, str) else cells.text(cell))
        except ValueError as error:
            way_out = " (--map ending= passes the column over)" if column == "ending" else ""
            raise Unreadable(f"{where}: {column} is {shown(cell)}, and must be {error}{way_out}.") from error
        if column == "success":
            step.success, step.stop = None if value.stop else value.success, value.stop
        else:
            setattr(step, column, value)
    if step.turn is None and not any(map(cells.name, row.values())):
        return None
    if step.episode is None:
        raise Unreadable(f"{where}: the episode is empty. Give it on every row.")
    if step.turn is None:
        if step.action or not (
            step.stepless or step.ending or step.stop or step.episode_record or step.success is not None
        ):
            raise Unreadable(f"{where}: episode {shown(step.episode)} has a row with no turn. Number it.")
        step.stepless = True
    if not step.episode_record and not step.turn_record:
        step.task_id = step.task_id.strip()
    return step


def _attempts(steps: list[ActionRow]) -> Iterable[list[ActionRow]]:
    """Episodes may be numbered afresh for each task or repeat, which shows in turns that come twice."""
    if len({step.turn for step in steps}) == len(steps) or len({not step.task_id for step in steps}) > 1:
        return [steps]
    attempts: dict[tuple[str, int | None], list[ActionRow]] = {}
    for step in steps:
        attempts.setdefault((step.task_id, step.repeat), []).append(step)
    return attempts.values()


def _check_turns(steps: list[ActionRow]) -> None:
    """A lost row would bring a success forward and join steps that were apart, so a gap is refused."""
    before = None
    for step in steps:
        if step.turn is None:
            continue
        if before is None:
            if step.turn > 1:
                raise Unreadable(
                    f"{step.where}: episode {shown(step.episode)} starts at turn {step.turn}, not 0 or 1."
                )
        elif step.turn - 1 != before.turn:
            fault = "twice" if step.turn == before.turn else f"straight after turn {before.turn}"
            raise Unreadable(
                f"{step.where}: episode {shown(step.episode)} has turn {step.turn} {fault} "
                f"(see {before.where}). Give each turn one row, and each episode its own name in `episode`."
            )
        before = step

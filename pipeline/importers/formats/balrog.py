"""BALROG: for each episode a CSV file of steps, and a JSON file of its result beside it."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Found, Log, Notice, Options, Stated, Trajectory, Unreadable
from tidegauge.pipeline.importers.parsing.fields import at, count, full_marks, has, number, string
from tidegauge.pipeline.importers.parsing.files import below_root, beside, episode_name, whole
from tidegauge.pipeline.importers.parsing.usage import spent
from tidegauge.tasks.custom.tables.csv_table import MAX_CELL
from tidegauge.tasks.record.conversation.move import Move

_HEADERS = (
    b"Step,Action,Reasoning,Observation,Reward,Done",
    b"Step,Observation,Action,Reasoning,Reward,Done",
)
_ESCAPE = "˘"
_RUN = re.compile(r"_run_(\d+)$")
_COMPLAINT = re.compile(
    r"\s*Your previous output .*?Defaulted to action: [^\n]*\n(\nObservation:\n)?", re.DOTALL
)
_ABORTED = -1
"""MiniHack's `end_reason` at its limit on steps."""


def recognises(log: Log, options: Options) -> bool:
    if log.name.endswith("_summary.json"):
        return b'"progression_percentage"' in log.head and has(log.json, "episodes_played", "tasks")
    if log.name.endswith(".json"):
        return b'"action_frequency"' in log.head and has(log.json, "task", "num_steps")
    # A verdict that the user maps is read as that of any other table.
    return (
        log.head.partition(b"\n")[0].rstrip() in _HEADERS
        and not {"success", "ending"} & options.columns.keys()
    )


def read(log: Log, options: Options) -> Iterator[Found]:
    name = log.name.rpartition(".")[0]
    if log.name.endswith("_summary.json"):
        yield Stated(episodes=count(at(whole(log), "episodes_played")), of_folder=True)
    elif log.name.endswith(".json"):
        if not beside(log, f"{name}.csv"):
            yield _episode(log, whole(log), None)
    elif result := beside(log, f"{name}.json"):
        yield (episode := _episode(log, whole(result), _moves(log)))
        if not episode.marks:
            yield Notice(
                "The result lists invalid actions, but the steps do not show which they were. The share of "
                "refused actions leaves such episodes out, and so is too low."
            )
    else:
        yield Notice("The JSON file with the episode's result is not beside it, so the episode is unscored.")
        yield _episode(log, None, _moves(log))


def _moves(log: Log) -> list[Move]:
    """Each row's observation is the one after its action, whichever column comes first."""
    csv.field_size_limit(MAX_CELL)
    rows = csv.reader(io.StringIO(log.text, newline=""), strict=True)
    moves: list[Move] = []
    try:
        names = next(rows, [])
        if sorted(names) != sorted(_HEADERS[0].decode().split(",")):
            raise Unreadable(f"its first line is not {_HEADERS[0].decode()}")
        places = [names.index(name) for name in ("Action", "Reasoning", "Observation")]
        for row in filter(None, rows):
            if len(row) != 6 or row[0] != str(len(moves)):
                raise Unreadable(f"line {rows.line_num}: this is not step {len(moves)} with its six cells")
            action, said, seen = (row[place].replace(_ESCAPE * 2, _ESCAPE) for place in places)
            moves.append(Move(action=action, said=said, observation=seen, valid=not _COMPLAINT.match(seen)))
    except csv.Error as error:
        raise Unreadable(f"line {rows.line_num}: {error}; the file may have been cut off") from error
    for move, before in zip(moves[1:], moves, strict=False):
        complaint = _COMPLAINT.match(before.observation)
        move.state = before.observation[complaint.end() if complaint else 0 :]
    return moves


def _episode(log: Log, result: Any, moves: list[Move] | None) -> Trajectory:
    steps, progress = count(at(result, "num_steps")), number(at(result, "progression"))
    if moves is not None and steps not in (None, len(moves)):
        raise Unreadable(f"it has {len(moves)} steps, but the JSON file beside it says {steps}")
    failed = at(result, "failed_candidates")
    refused = {each for each in failed if isinstance(each, str)} if isinstance(failed, list) else set()
    for move in moves or []:
        # The complaint can be switched off, and this list cannot.
        move.valid = move.valid and move.action not in refused
    if moves:
        moves[-1].progress = progress
    ran_out = steps is not None and (not result.get("done") or result.get("end_reason") == _ABORTED)
    episode = Trajectory(
        task_id=episode_name(log),
        moves=moves or [],
        marks=set() if refused and all(move.valid for move in moves or []) else {"refused"},
        has_turns=moves is not None,
        success=full_marks(progress),
        stop="max_turns" if ran_out else None,
        usage=spent(
            moves or [],
            calls=steps,
            prompt=at(result, "input_tokens"),
            completion=at(result, "output_tokens"),
        ),
        model=string(at(result, "client", "model_id")),
    )
    _place(episode, log)
    return episode


def _place(episode: Trajectory, log: Log) -> None:
    """The file is `OUTPUT/ENVIRONMENT/TASK/TASK_run_00.csv`, where TASK may itself hold slashes."""
    name = log.name.rpartition(".")[0]
    if not (run := _RUN.search(name)):
        return
    parts = (*log.path.absolute().parent.parts, name[: run.start()])
    depths = range(1, len(parts) // 2)
    if not (depth := next((n for n in depths if parts[-n:] == parts[-2 * n : -n]), None)):
        return
    episode.task_kind = parts[-2 * depth - 1]
    episode.task_id = "/".join((episode.task_kind, *parts[-depth:])) + run[0]
    episode.run = "/".join(below_root(log).parts[: -2 * depth - 1]) or None
    for step, move in enumerate(episode.moves):
        if not (picture := log.referenced(f"{'../' * (depth - 1)}episode_{run[1]}/step_{step:04d}.png")):
            break
        move.screenshot = picture.path.resolve().as_uri()

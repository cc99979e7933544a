"""Finds and reads ALFWorld's game files, without the engine."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from tidegauge.tasks.alfworld.planner import read_goal, uncommented
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.contract import Task

Split = Literal["seen", "unseen"]

GAME_FILE = "game.tw-pddl"
GOAL_MARK = "Your task is to:"
MAX_MEGABYTES = 20
GET_DATA = "Get the data with `alfworld-download`, then set task.path or ALFWORLD_DATA to its folder."
TASK_TYPES = (
    "look_at_obj_in_light",
    "pick_and_place_simple",
    "pick_clean_then_place_in_recep",
    "pick_cool_then_place_in_recep",
    "pick_heat_then_place_in_recep",
    "pick_two_obj_and_place",
)


class Game(Struct, frozen=True):
    pddl_domain: str
    pddl_problem: str
    grammar: str
    solvable: bool | None = None

    @property
    def hash(self) -> str:
        return digest(self.pddl_domain, self.pddl_problem, self.grammar)


def find_split(path: str | None, split: Split) -> Path:
    """The split's folder, given the data root, json_2.1.1 or that folder itself."""
    given = Path(path or os.environ.get("ALFWORLD_DATA") or "~/.cache/alfworld").expanduser().absolute()
    name = f"valid_{split}"
    for folder in (given, given / name, given / "json_2.1.1" / name):
        if folder.name == name and folder.is_dir():
            return folder
    if given.name in ("valid_seen", "valid_unseen") and given.is_dir():
        other = given.name.removeprefix("valid_")
        raise UserError(
            f"{given} holds the {other} split, but task.split is {split}. Set task.split={other}."
        )
    problem = f"holds no json_2.1.1/{name}" if given.is_dir() else "is not a folder"
    raise UserError(f"No ALFWorld data: {given} {problem}. {GET_DATA}")


def list_games(folder: Path) -> list[Task]:
    """The games that pass the official filter, sorted by path."""
    tasks = []
    for path in sorted(file.relative_to(folder).as_posix() for file in folder.glob(f"*/*/{GAME_FILE}")):
        if "movable" in path or "Sliced" in path:
            continue
        file, kind = folder / path, path.partition("-")[0]
        game = read_game(file)
        if not game.solvable:
            continue
        if kind not in TASK_TYPES:
            raise malformed(file, "its folder's name does not start with a task type")
        _check(game, file)
        relative = f"{folder.name}/{path}"
        tasks.append(
            Task(relative.removesuffix(f"/{GAME_FILE}"), {"path": relative, "hash": game.hash}, kind)
        )
    if not tasks:
        raise UserError(f"{folder} holds no solvable TASK/TRIAL/{GAME_FILE}. {GET_DATA}")
    return tasks


def read_game(file: Path) -> Game:
    try:
        if file.stat().st_size > MAX_MEGABYTES * 10**6:
            raise malformed(file, f"it is over {MAX_MEGABYTES} MB")
        text = file.read_text(encoding="utf-8-sig")
        if not text.strip():
            raise malformed(file, "it is empty")
        return msgspec.json.decode(text, type=Game)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}. {GET_DATA}") from None
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError) as error:
        raise malformed(file, str(error)) from None


def malformed(file: Path, problem: str) -> UserError:
    return UserError(f"{file} is not an ALFWorld game: {problem}. {GET_DATA}")


def _check(game: Game, file: Path) -> None:
    """What can be found at once. Loading every game into the engine would take minutes."""
    for key, pddl in ("pddl_domain", game.pddl_domain), ("pddl_problem", game.pddl_problem):
        code = uncommented(pddl)
        if not 0 < code.count("(") == code.count(")"):
            raise malformed(file, f"its {key} is not complete PDDL")
    if GOAL_MARK not in game.grammar:
        raise malformed(file, "its grammar states no task")
    if read_goal(game.pddl_problem) is None:
        raise malformed(file, "its goal is of none of the six task types")

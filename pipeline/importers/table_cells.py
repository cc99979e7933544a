"""The values in a table's cells, however people and spreadsheets spell them. A bad one raises ValueError."""

import json
import re
from typing import get_args

from tidegauge.tasks.record import Ending

_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_YES = "true t yes y success successful succeeded solved resolved pass passed win won wahr vrai verdadero"
_NO = "false f no n failure unsuccessful fail failed unsolved unresolved loss lose lost falsch faux falso"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_NUMBER = re.compile(r"\+?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_NEEDS_APOSTROPHE = re.compile(r"[\s'=+\-@]")


def text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:  # pandas writes NaN for an empty cell
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, dict | list):
        return json.dumps(cell, sort_keys=True, ensure_ascii=False, default=str)
    return str(cell)


def name(cell: object) -> str | None:
    return text(cell).strip() or None


def count(cell: object) -> int | None:
    if (word := _word(cell)) is None:
        return None
    number = _number(word)
    if number is None or not number.is_integer() or number > 1e15:
        raise ValueError("a whole number from 0")
    return int(number)


def share(cell: object) -> float | None:
    if (word := _word(cell)) is None:
        return None
    number, whole = _number(word.removesuffix("%").strip()), 100 if word.endswith("%") else 1
    if number is None or number > whole:
        raise ValueError("a number from 0 to 1, or a percentage with its % sign")
    return number / whole


def truth(cell: object) -> bool | None:
    if (word := _word(cell)) is None:
        return None
    if word in _TRUTHS:
        return _TRUTHS[word]
    if (number := _number(word)) not in (0, 1):
        raise ValueError("true or false (or yes/no, 1/0, success/failure)")
    return number == 1


def ending(cell: object) -> str | None:
    word = _word(cell)
    if word is not None and word not in get_args(Ending):
        raise ValueError(f"one of {', '.join(get_args(Ending))} (--map ending= passes the column over)")
    return word


def defused(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula. Text that starts with one gets a second."""
    return f"'{cell}" if _NEEDS_APOSTROPHE.match(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell, 1) else cell


def _word(cell: object) -> str | None:
    word = text(cell).strip().lower()
    return None if word in _BLANK else word


def _number(word: str) -> float | None:
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else None

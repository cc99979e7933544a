"""The values in a table's cells, however people and spreadsheets spell them. A bad one raises ValueError."""

import json
import re
from functools import lru_cache

_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,'\s]\d{3})+")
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
    if (written := word(cell)) is None:
        return None
    value = number(written)
    if value is None or not value.is_integer() or value > 1e15:
        raise ValueError("a whole number from 0")
    return int(value)


def share(cell: object) -> float | None:
    if (written := word(cell)) is None:
        return None
    value, whole = number(written.removesuffix("%").strip()), 100 if written.endswith("%") else 1
    if value is None or value > whole:
        raise ValueError("a number from 0 to 1, or a percentage with its % sign")
    return value / whole


def tokens(cell: object) -> int | None:
    written = word(cell) or ""
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", written):
        raise ValueError("a whole number with no point in it")
    return count(re.sub(r"\D", "", written) if _THOUSANDS.fullmatch(written) else cell)


def dollars(cell: object) -> float | None:
    if (written := word(cell)) is None:
        return None
    value = number(written.strip("$ "))
    if value is None or value > 1e15:
        raise ValueError("a number of dollars from 0")
    return value


def defused(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula. Text that starts with one gets a second."""
    return f"'{cell}" if _NEEDS_APOSTROPHE.match(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell, 1) else cell


def word(cell: object) -> str | None:
    written = text(cell).strip().lower()
    return None if written in _BLANK else written


def words(phrase: str) -> list[str]:
    """Those of `Timed out`, `timed_out` and `timedOut` are the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", phrase).lower())


@lru_cache(maxsize=4096)  # Every record and every file brings much the same names.
def plain(column: str) -> str:
    """`Task ID`, `task-id` and `taskId` are one name."""
    return re.sub(r"[\s_\-\ufeff]", "", column).casefold()


def number(written: str) -> float | None:
    return float(written.replace(",", ".")) if _NUMBER.fullmatch(written) else None

"""Shortening long labels to the parts that tell them apart."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

LONGEST = 40
"""MLflow's table of runs shows about this many characters of a name."""

_WORD = re.compile(r"[^/_\s-]+[/_\s-]*|[/_\s-]+")
_SAYS_LITTLE = re.compile(r"[\d.e-]+|true|false|null|none", re.IGNORECASE)


def shortened(labels: Sequence[str]) -> list[str]:
    """They stay whole if all are short, or if shortening would make two alike."""
    if all(len(label) <= LONGEST for label in labels):
        return [*labels]
    parts = [[_split(part, place) for place, part in enumerate(label.split(", "))] for label in labels]
    values = defaultdict(set)
    for key, value in (part for own in parts for part in own):
        values[key].add(value)
    short = {key: _told_apart(alike) for key, alike in values.items()}
    found = [", ".join(_written(key, short[key][value]) for key, value in own) for own in parts]
    return found if len({*found}) == len({*labels}) else [*labels]


def _split(part: str, place: int) -> tuple[str | int, str]:
    key, equals, value = part.partition("=")
    return (key, value) if equals else (place, part)


def _written(key: str | int, value: str) -> str:
    needs_key = isinstance(key, str) and _SAYS_LITTLE.fullmatch(value)
    return f"{str(key).rpartition('.')[2]}={value}" if needs_key else value


def _told_apart(values: Collection[str]) -> dict[str, str]:
    """Long values lose the words that all of them have. A lone one keeps what follows its last slash."""
    if len(values) == 1 or max(map(len, values)) <= LONGEST // 2:
        return {value: value.rpartition("/")[2] if len(values) == 1 else value for value in values}
    words = {value: _WORD.findall(value) for value in values}
    shared = set.intersection(*({_bare(word) for word in own} for own in words.values()))
    kept = {value: "".join(word for word in own if _bare(word) not in shared) for value, own in words.items()}
    return {value: _bare(kept[value]) or value.rpartition("/")[2] for value in values}


def _bare(word: str) -> str:
    return word.rstrip("/_- ")

"""Looking for many patterns in one pass. Logs run to gigabytes, and `re` would take a pass for each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from ahocorasick_rs import BytesAhoCorasick, MatchKind


class Pattern:
    """`openings` are literals with `|` between them. After one comes the `rest`, a regular expression."""

    def __init__(self, openings: bytes, rest: bytes) -> None:
        self.openings, self._rest = openings.split(b"|"), rest

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        return re.compile(b"(?:%b)%b" % (b"|".join(map(re.escape, self.openings)), self._rest))

    def matches(self, text: bytes, starts: Iterable[int]) -> Iterator[re.Match[bytes]]:
        """As `finditer` gives them."""
        match, end = self.regex.match, 0
        for start in starts:
            if start >= end and (found := match(text, start)):
                end = found.end()
                yield found


class Scanner:
    """Of two openings that overlap in a text, it finds only the first. `harmless` texts open no pattern."""

    def __init__(self, patterns: Iterable[Pattern], harmless: Iterable[bytes] = ()) -> None:
        opened = defaultdict[bytes, list[Pattern]](list, {text: [] for text in harmless})
        for pattern in patterns:
            for opening in pattern.openings:
                opened[opening].append(pattern)
        self._opened = [*opened.values()]
        self._automaton = BytesAhoCorasick([*opened], MatchKind.LeftmostLongest)

    def starts(self, text: bytes) -> dict[Pattern, list[int]]:
        """For each pattern that may be in the text, the places at which it could start."""
        starts: defaultdict[Pattern, list[int]] = defaultdict(list)
        for opening, start, _ in self._automaton.find_matches_as_indexes(text):
            for pattern in self._opened[opening]:
                starts[pattern].append(start)
        return starts

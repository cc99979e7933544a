"""BM25 as the original's Lucene index computes it.

General BM25 libraries use exact document lengths. Lucene rounds them, which reorders most result pages.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from math import log

import numpy as np

K1, B = 0.9, 0.4
MAX_HITS = 50

STOP_WORDS = frozenset(
    "a an and are as at be but by for if in into is it no not of on or such that the their then there "  # noqa: SIM905
    "these they this to was will with".split()
)

# Unicode's word boundaries (UAX 29), as far as product texts need them.
_ALONE = (  # each ideograph and pictograph is a word
    "\u3040-\u309f\u4e00-\u9fff\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u2199\u25aa\u25ab\u25b6\u25c0"
    "\u25fb-\u25fe\u2600-\u2605\u2607-\u2612\u2614-\u2685\u2690-\u2705\u2708-\u2712\u2714\u2716\u271d\u2721"
    "\u2728\u2733\u2734\u2744\u2747\u274c\u274e\u2753-\u2755\u2757\u2763-\u2767\u2795-\u2797\u27a1"
    "\u2b05-\u2b07\u2b1b\u2b1c\u2b50\u2b55\U0001f000-\U0001faff"
)
_NOT_DIGITS = "\xb2\xb3\xb9\xbc-\xbe\u2150-\u215f\u2460-\u249b\u2776-\u2793"  # fractions, circled numbers
_RUN = rf"[^\W{_ALONE}{_NOT_DIGITS}]+"
_INSIDE = ".'\u2018\u2019\u2024\uff07\uff0e"
_JOINT = (  # marks that do not end a word between two letters, or between two digits
    rf"(?<=[^\W\d_])[{_INSIDE}:\xb7\u2027\uff1a](?=[^\W\d_])|(?<=\d)[{_INSIDE},;\u2044\uff0c\uff1b](?=\d)"
)
_WORD = re.compile(rf"{_RUN}(?:(?:{_JOINT}){_RUN})*|[{_ALONE}]")

_POSTING = np.dtype([("row", "<u4"), ("weight", "<f4")])


def terms(text: str) -> list[str]:
    return list(filter(None, map(_term, _WORD.findall(text.lower()))))


@lru_cache(maxsize=200_000)
def _term(word: str) -> str:
    """A word's stem, or nothing for a stop word."""
    from Stemmer import Stemmer

    word = word.removesuffix("'s").removesuffix("\u2019s")
    if word in STOP_WORDS or not word.strip("_"):
        return ""
    return word if len(word) <= 2 else str(Stemmer("porter", 0).stemWord(word))


class Indexer:
    """Takes documents in row order, then gives each term's postings."""

    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._counts: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))

    def add(self, document: str) -> None:
        found = terms(document)
        for term, count in Counter(found).items():
            self._counts[term].extend((len(self._lengths), count))
        self._lengths.append(len(found))

    def postings(self) -> Iterator[tuple[str, bytes]]:
        total = len(self._lengths)
        mean = sum(self._lengths) / total or 1
        damping = K1 * (1 - B + B * np.array([_rounded(length) for length in self._lengths]) / mean)
        while self._counts:
            term, pairs = self._counts.popitem()
            rows, counts = np.asarray(pairs).reshape(-1, 2).T
            rarity = log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
            postings = np.empty(len(rows), _POSTING)
            postings["row"], postings["weight"] = rows, rarity * counts / (counts + damping[rows])
            yield term, postings.tobytes()


def _rounded(length: int) -> int:
    """Lucene keeps a length in one byte: of what exceeds 24, only the four leading bits."""
    excess = max(length - 24, 0)
    return length - excess % (1 << max(excess.bit_length() - 4, 0))


def best_rows(query: str, size: int, postings_of: Callable[[str], bytes]) -> dict[int, float]:
    """The scores of the best rows, with all that tie for the last place."""
    scores = np.zeros(size)
    for term, count in sorted(Counter(terms(query)).items()):
        postings = np.frombuffer(postings_of(term), _POSTING)
        scores[postings["row"]] += count * postings["weight"]
    rows = np.flatnonzero(scores)
    if len(rows) > MAX_HITS:
        rows = rows[scores[rows] >= np.partition(scores[rows], -MAX_HITS)[-MAX_HITS]]
    return dict(zip(rows.tolist(), scores[rows].tolist(), strict=True))

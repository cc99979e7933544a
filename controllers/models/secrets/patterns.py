r"""Finding secrets in JSON: those that are known, and what looks like one.

It works on the encoded bytes, so that no field can be forgotten. There a line break is `\n` and a quote `\"`.
Logs run to gigabytes, so each pattern opens with a literal, which `re` finds many times faster.
"""

import re
from collections.abc import Collection, Iterator
from itertools import groupby

from tidegauge.controllers.models.secrets.marks import ANY_ENCODED_MARK
from tidegauge.controllers.models.secrets.names import (
    is_distinct,
    is_placeholder,
    is_secret,
    likelihood,
    looks_like_a_key,
    looks_random,
)

MOST_FOLLOWED = 200
"""Secrets of one record that are also masked where they stand with no name."""

_BY_SHAPE = [
    re.compile(pattern)
    for pattern in (
        rb"sk-(?=lf-|[\w-]{0,100}?[A-Za-z0-9]{16})(?=[\w-]{0,100}\d)[\w-]{20,}",  # OpenAI, Anthropic
        rb"sk_(?:live|test)_\w{16,}",  # Stripe
        rb"gsk_\w{40,}",  # Groq
        rb"xai-\w{40,}",
        rb"hf_[A-Za-z0-9]{30,}",  # Hugging Face
        rb"AIza[\w-]{35}",  # Google
        rb"ya29\.[\w-]{30,}",
        rb"AKIA[0-9A-Z]{16}\b",  # AWS
        rb"ASIA[0-9A-Z]{16}\b",
        rb"gh[pousr]_[A-Za-z0-9]{30,}",  # GitHub
        rb"github_pat_\w{30,}",
        rb"glpat-[\w-]{20,}",  # GitLab
        rb"xox[abeprs]-[\w-]{10,}",  # Slack
        rb"xapp-\d-[\w-]{20,}",
        rb"npm_[A-Za-z0-9]{36}",
        rb"pypi-AgE[\w-]{40,}",
        rb"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}",  # a JSON Web Token
    )
]
_ANY_SHAPE = [
    re.compile(b"|".join(alike))
    for _, alike in groupby(sorted(each.pattern for each in _BY_SHAPE), lambda pattern: pattern[0])
]
"""Few texts hold any shape, and one pass rules out all those that open with the same letter."""
_IN_CONTEXT = [
    re.compile(pattern)
    for pattern in (
        # A private key's lines may have numbers or headers between them, and its end may be cut off.
        rb'PRIVATE KEY(?: BLOCK)?-----((?:(?:(?!-----)[^"\\]|\\.){0,120}?(?<!\\)[A-Za-z0-9+/=]{40,}+)++'
        rb"(?:(?:\\+[nrt]|[^\x20-\x7e]|[ \d:-]){1,20}[A-Za-z0-9+/=]{4,39}(?=\\))?)",
        rb"""://[^\s:/@"'\\]{0,256}:([^\s/@"'\\$<{*?][^\s/@"'\\?]{2,256})@""",
    )
]

_QUOTE = rb"""(?:\\++"|')"""
_VALUE = rb"""(?:%b([^\s"'\\$<{\[][^\s"'\\]{5,}+)|([\w+/=~!@#%%^*.-]{6,}+)(?![(\[]))""" % _QUOTE
_ASSIGNED = _QUOTE + rb"?\]?(?:: str)? {0,40}(?:=>|[=: ]) {0,3}" + _VALUE
# These meet the text in lower case.
_BY_NAME = [
    *(re.compile(name + _ASSIGNED) for name in (b"key", b"token", b"secret", b"passw(?:or)?d")),
    *(re.compile(scheme + b" " + _VALUE) for scheme in (b"bearer", b"basic")),
]
_NAME_BREAK = re.compile(rb"\\.|[^\w-]")
_WORD_BREAK = re.compile(rb"(?:\A|[^A-Za-z0-9\\]|\\[nrtbf\\]|\\u\w{4}|%\w\w|\[[\d;]{0,12}[mK])\Z")
_OPEN_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*+\\(?:u\w{0,3})?\Z")

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_OUR_FIELDS = (
    b"id|task_id|task_kind|kind|ending|effect|check|outcome|role|purpose|source|api|added|risks|lacks|images"
)
_FREE_TEXT = re.compile(
    rb'"(?:%b)":(?:%b|\[(?:%b,?)*+\])|%b:|(%b)' % (_OUR_FIELDS, _STRING, _STRING, _STRING, _STRING)
)

Span = tuple[int, int]


def secret_spans(encoded: bytes, known: Collection[bytes], met: Collection[bytes] = ()) -> list[Span]:
    """In order, and apart from each other. Those `met` elsewhere count as if they were found here."""
    spans = [*_by_pattern(encoded)]
    found = sorted(filter(_is_no_word, {*met, *(encoded[start:end] for start, end in spans)}))
    merged: list[Span] = []
    for start, end in sorted([*spans, *_places_of({*known, *found[:MOST_FOLLOWED]}, encoded)]):
        if _is_in_a_mark(encoded, start):
            continue
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _by_pattern(encoded: bytes) -> Iterator[Span]:
    for pattern in _BY_SHAPE if any(each.search(encoded) for each in _ANY_SHAPE) else ():
        yield from (
            found.span() for found in pattern.finditer(encoded) if _starts_a_word(encoded, found.start())
        )
    for pattern in _IN_CONTEXT:
        yield from (
            found.span(1) for found in pattern.finditer(encoded) if not is_placeholder(_text(found[1]))
        )
    lower = encoded.lower()
    for pattern in _BY_NAME:
        yield from (
            found.span(found.lastindex or 0)
            for found in pattern.finditer(lower)
            if _is_assigned_secret(encoded, found)
        )


def _is_assigned_secret(encoded: bytes, found: re.Match[bytes]) -> bool:
    """Source code is full of `token = next_token`, and that must stay as it is."""
    start, (first, last) = found.start(), found.span(found.lastindex or 0)
    between, value, is_quoted = encoded[start:first], _text(encoded[first:last]), found.lastindex == 1
    word = between[:3].lower()
    is_variable = between.isupper() and between.rstrip(b"\\\"'").endswith(b"=") and b" " not in between
    if (len(value) < (12 if is_quoted else 16) and word != b"pas" and not is_variable) or is_placeholder(
        value
    ):
        return False
    if word in (b"bea", b"bas"):
        return looks_like_a_key(value)
    name = _text(_NAME_BREAK.split(encoded[max(start - 40, 0) : start])[-1] + _NAME_BREAK.split(between)[0])
    if is_variable and (is_quoted or "." not in value) and value.upper() != name:
        return is_secret(name, value)
    is_assigned = b"=" in between or b":" in between
    if word == b"pas":
        return is_assigned and (is_quoted or (len(value) >= 8 and looks_random(value)))
    if is_assigned and is_quoted and likelihood(name) == "certain" and re.search(r"\d", value):
        return is_distinct(value) and is_secret(name, value)
    is_telling = likelihood(name) == "certain" or (name.isupper() and "_" in name)
    return is_telling and looks_like_a_key(value) and is_secret(name, value)


def _is_no_word(secret: bytes) -> bool:
    """A password in a test's code may be `example`, which means something else everywhere else."""
    return len(secret) >= 12 or (len(secret) >= 6 and not (secret.isalpha() or secret.isdigit()))


def _places_of(secrets: Collection[bytes], encoded: bytes) -> Iterator[Span]:
    """One that could be a word counts only as a whole word, and not in a record's names and numbers."""
    words = []
    for secret in (each for each in secrets if each in encoded):
        if is_distinct(_text(secret)):
            places = re.finditer(re.escape(secret), encoded)
            yield from (found.span() for found in places if not _is_in_an_escape(encoded, found.start()))
        else:
            words.append(re.compile(re.escape(secret) + rb"(?!\w)"))
    for text in _FREE_TEXT.finditer(encoded) if words else ():
        for word in words if text[1] else ():
            places = word.finditer(encoded, text.start() + 1, text.end() - 1)
            yield from (found.span() for found in places if _stands_alone(encoded, found))


def _stands_alone(encoded: bytes, found: re.Match[bytes]) -> bool:
    start, end = found.span()
    is_joined = encoded[start - 1] in b"_/." or re.match(rb"/|\.\w", encoded[end : end + 2])
    is_name = found[0].isalnum() and len(found[0]) < 12 and is_joined
    return _starts_a_word(encoded, start) and not is_name and not _is_in_an_escape(encoded, start)


def _starts_a_word(encoded: bytes, start: int) -> bool:
    """Also after an escape or a colour code, though those end in a letter."""
    return bool(_WORD_BREAK.search(encoded, max(start - 16, 0), start))


def _is_in_a_mark(encoded: bytes, start: int) -> bool:
    marks = ANY_ENCODED_MARK.finditer(encoded, max(start - 24, 0), start + 24)
    return any(mark.start() <= start < mark.end() for mark in marks)


def _is_in_an_escape(encoded: bytes, start: int) -> bool:
    return bool(_OPEN_ESCAPE.search(encoded, max(start - 64, 0), start))


def _text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")

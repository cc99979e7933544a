r"""Finding secrets in JSON: those that are known, and what looks like one.

It works on the encoded bytes, so that no field can be forgotten. There a line break is `\n` and a quote `\"`.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from tidegauge.controllers.models.secrets.marks import ANY_ENCODED_MARK
from tidegauge.controllers.models.secrets.names import (
    holds_secret,
    is_distinct,
    is_placeholder,
    kind_of,
    looks_like_a_key,
    looks_random,
)
from tidegauge.controllers.models.secrets.passwords import PASSWORD, password_span
from tidegauge.controllers.models.secrets.scanning import Pattern, Scanner

MOST_FOLLOWED = 200
"""Secrets of one record that are also masked where they stand with no name."""

_BY_SHAPE = {
    # OpenAI, Anthropic and others
    Pattern(b"sk-", rb"(?=lf-|[\w-]{0,100}?[A-Za-z0-9]{16})(?=[\w-]{0,100}\d)[\w-]{20,}"),
    Pattern(b"sk_live_|sk_test_", rb"\w{16,}"),  # Stripe
    Pattern(b"gsk_", rb"\w{40,}"),  # Groq
    Pattern(b"xai-", rb"\w{40,}"),
    Pattern(b"hf_|ghp_|gho_|ghu_|ghs_|ghr_", rb"[A-Za-z0-9]{30,}"),  # Hugging Face, GitHub
    Pattern(b"github_pat_", rb"\w{30,}"),
    Pattern(b"AIza", rb"[\w-]{35}"),  # Google
    Pattern(b"ya29.", rb"[\w-]{30,}"),
    Pattern(b"AKIA|ASIA", rb"[0-9A-Z]{16}\b"),  # AWS
    Pattern(b"glpat-", rb"[\w-]{20,}"),  # GitLab
    Pattern(b"xox", rb"[abeprs]-[\w-]{10,}"),  # Slack
    Pattern(b"xapp-", rb"\d-[\w-]{20,}"),
    Pattern(b"npm_", rb"[A-Za-z0-9]{36}"),
    Pattern(b"pypi-AgE", rb"[\w-]{40,}"),
    Pattern(b"eyJ", rb"[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}"),  # a JSON Web Token
}
_IN_CONTEXT = {
    # A private key's lines may have numbers or headers between them, and its end may be cut off.
    Pattern(
        b"PRIVATE KEY",
        rb'(?: BLOCK)?-----((?:(?:(?!-----)[^"\\]|\\.){0,120}?(?<!\\)[A-Za-z0-9+/=]{40,}+)++'
        rb"(?:(?:\\+[nrt]|[^\x20-\x7e]|[ \d:-]){1,20}[A-Za-z0-9+/=]{4,39}(?=\\))?)",
    ),
    # An address with a password, one with a key for a user, and the webhooks of Slack, Discord and Teams.
    Pattern(
        b"://",
        rb"""(?:[^\s:/@"'\\]{0,256}:([^\s/@"'\\$<{*?][^\s/@"'\\?]{2,256})@|(?=[a-zA-Z]*+\d)(\w{20,256}+)@"""
        rb"|(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|[\w-]{1,64}+\.webhook\.office\.com)"
        rb"/(?:[\w@-]{1,80}+/){1,5}(?![xX]+\b)([\w-]{20,}+))",
    ),
}

_QUOTE = rb"""(?:\\++"|')"""
# Punctuation belongs to a value, unless the next name follows it, as in a query.
_BARE = rb"[\w+/=~!@#%^*.-](?:[\w+/=~!@#%^*.$-]++|[&?|:<>](?=[\w/$!@#%^*])(?![\w-]*+=))*+"
_VALUE = rb"""(?=[^\s]{6})(?:%b([^\s"'\\$<{\[][^\s"'\\]{5,}+)|(%b))""" % (_QUOTE, _BARE)
_ASSIGNED = rb"(?:[\w-]{0,40}+%b?\]?(?:: str)? {0,40}+(?:=>|[=:])|%b? ++) {0,3}%b" % (_QUOTE, _QUOTE, _VALUE)
# These meet the text in lower case, and only find the places to judge.
_BY_NAME = {
    Pattern(b"key|token|webhook", _ASSIGNED),
    Pattern(b"pass|pwd|_pat", rb"(?:(?<=pass)w(?:or)?d)?" + _ASSIGNED),
    Pattern(b"secret|cred", _ASSIGNED),
    Pattern(b"auth", rb"(?!or)" + _ASSIGNED),
}
_BY_SCHEME = Pattern(b"bearer |basic ", _VALUE)
_COOKIES = Pattern(b"cookie", rb"""%b?(?:: ?|=)%b?([^"'\\]++)""" % (_QUOTE, _QUOTE))
_AS_WRITTEN = Scanner([*_BY_SHAPE, *_IN_CONTEXT])
# Five fields of each turn end like this. In a text, the quote would be escaped.
_IN_LOWER_CASE = Scanner([*_BY_NAME, PASSWORD, _BY_SCHEME, _COOKIES], harmless=[b'tokens":'])

_COOKIE = re.compile(rb"=([^\s;]{16,})")
_PASSWORD = re.compile(r"pass|pwd", re.I)
_ARROW = "→".encode()  # Some tools put it, or a tab, after a line's number.
_LINE_START = re.compile(rb'(?:\\n|(?<!\\)"|export |\d\\t|%b)\Z' % _ARROW)
_WHOLE_WORD = re.compile(rb"""(?:(?!%b)[^\s"'\\])++""" % _ARROW)
_FIRST_PART = re.compile(rb"""[^\s"'\\&?|:<>;,$]++[(\[]?""")
_CODE = re.compile(
    r"[A-Za-z_][\w.]*+[(\[](?:[\w.,=-]*+[)\]][\w.,;()\[\]]*+)?|[a-z_]++(?:\.[A-Za-z_]\w*+)++[,;)]?"
)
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
    for pattern, starts in _AS_WRITTEN.starts(encoded).items():
        for span in map(_value_of, pattern.matches(encoded, starts)):
            if pattern in _BY_SHAPE:
                yield from [span] if _starts_a_word(encoded, span[0]) else ()
            elif not is_placeholder(_text(encoded[slice(*span)])):
                yield span
    lower = encoded.lower()
    for pattern, starts in _IN_LOWER_CASE.starts(lower).items():
        if pattern in _BY_NAME:
            assignments = _assignments(pattern, lower, starts)
            yield from filter(None, (_assigned_secret(encoded, found) for found in assignments))
        elif pattern is PASSWORD:
            yield from filter(None, (password_span(encoded, each) for each in pattern.matches(lower, starts)))
        else:
            values = pattern.matches(lower, starts)
            if pattern is _COOKIES:
                values = (found for line in values for found in _COOKIE.finditer(lower, *line.span(1)))
            yield from (
                span for span in map(_value_of, values) if looks_like_a_key(_text(encoded[slice(*span)]))
            )


def _value_of(found: re.Match[bytes]) -> Span:
    return found.span(found.lastindex or 0)


def _assignments(pattern: Pattern, lower: bytes, starts: Iterable[int]) -> Iterator[re.Match[bytes]]:
    """Also one in another's value, as in `--pass-args=password=x`. To look deeper would not be linear."""
    match, place = pattern.regex.match, 0
    for start in starts:
        if start >= place and (found := match(lower, start)):
            inner = pattern.regex.search(lower, _value_of(found)[0], found.end() + 200)
            yield found
            if inner and inner.start() < found.end():
                yield (found := match(lower, inner.start()) or found)
            place = found.end()


def _assigned_secret(encoded: bytes, found: re.Match[bytes]) -> Span | None:
    start, (first, last), is_quoted = found.start(), _value_of(found), found.lastindex == 1
    opening = _NAME_BREAK.split(encoded[max(start - 40, 0) : start])[-1]
    ending = _NAME_BREAK.split(encoded[start:first])[0]
    if kind_of(name := _text(opening + ending)) == "none":
        return None
    sign, start = encoded[start + len(ending) : first].strip(b"\\\"'"), start - len(opening)
    # On a line of its own, as in a .env file, a value may hold any punctuation.
    is_line = sign == b"=" and bool(_LINE_START.search(encoded, max(start - 8, 0), start))
    is_variable = sign == b"=" and (name.isupper() or (is_line and bool(_PASSWORD.search(name))))
    reach = len(encoded) if is_line else last + (encoded[last : last + 1] in b"([")
    for extent in (_WHOLE_WORD, _FIRST_PART):
        end = last if is_quoted else (extent.match(encoded, first, reach) or found).end()
        value = _text(encoded[first:end])
        if len(value) < 6 or is_placeholder(value) or value.lower() == name.lower():
            return None
        if not is_quoted and _CODE.fullmatch(value) and not (value[-1].isalnum() and looks_like_a_key(value)):
            return None
        if (is_variable or _is_no_code(name, sign, value, is_quoted)) and holds_secret(name, value):
            return first, end
    return None


def _is_no_code(name: str, sign: bytes, value: str, is_quoted: bool) -> bool:
    """Source code is full of `token = next_token`, and that must stay as it is."""
    kind, is_assigned = kind_of(name), b"=" in sign or b":" in sign
    is_mixed = is_distinct(value) and bool(re.search(r"\d", value))
    if _PASSWORD.search(name) and kind != "possible":
        is_name = re.fullmatch(r"[a-z_\d]+", value) and ("_" in value or b" =" in sign)
        is_password = (len(value) >= 8 and looks_random(value)) or (is_mixed and not is_name)
        is_test_result = name == "PASS"
        return is_assigned and not is_test_result and (is_password or (is_quoted and kind == "certain"))
    if is_assigned and is_quoted and kind == "certain" and len(value) >= 12 and is_mixed:
        return True
    is_telling = "certain" in (kind, kind_of(name.rpartition("_")[0])) or (name.isupper() and "_" in name)
    return is_telling and looks_like_a_key(value)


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

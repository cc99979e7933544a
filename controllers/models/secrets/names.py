"""Telling a secret from an ordinary value, by its name and its looks."""

import re
from functools import lru_cache
from string import ascii_letters
from typing import Literal

Likelihood = Literal["certain", "possible", "none"]
Kind = Literal["certain", "short for password", "about a password", "possible", "none"]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These meet a name as small words, joined by underscores.
_ORDINARY = re.compile(
    r"(\A|_)((sort|primary|foreign|cache|partition|idempotency|public|order|group|row|object|lookup|hash)_key"
    r"|(stop|eos|bos|eot|pad|unk|sep|cls|mask|start|end|special|think|max|min|per|first|last|next|page"
    r"|continuation|idempotency)_token|(no|use|ask)_(token|password)|id|file|path|dir|name|env|url|sha)\Z"
)
_CERTAIN = re.compile(
    r"((api|access|secret|private|auth|bearer|account|master|admin|license|signing|encryption|subscription"
    r"|openai|anthropic|stripe)_?key|token|secret|passw(or)?d|passphrase|authorization|cookie"
    r"|(db|smtp|mysql|redis|admin)_(pass|pwd))\Z"
)
_POSSIBLE = re.compile(r"(\A|_)(key|token|secret|password|pass|pat|auth|credentials?)(\Z|_)")
_STAGES = re.compile(r"(_(prod|production|dev|development|staging|stage|test|qa|local|live|old|new|v))+\Z")
_KINDS: dict[Kind, str] = {
    "none": r"(to|first|second|last|one|single|multi|forward|backward|render|compiler|must|should)_pass$"
    r"|_(hasher|algorithm|scheme|policy|pattern|regex|field|column|label|version|commit|hash|digest|at)$",
    "short for password": r"(^|_)(db|pg|ssh)?(pass|pwd)$",
    "about a password": r"pass(wd|word|phrase)_",
    "possible": r"(^|_)((api)?key|tokens?|secrets?|pwd|creds|webhook)(_|$)",
}
_LOGIN_NAME = re.compile(r"(auth|credentials?|creds)\Z")
LOGIN = re.compile(r"([^:/]+:)(?!\d+\Z)([^/].*)")
_PLACEHOLDER = re.compile(
    r"(?i:pass|pwd|passwd|password|secret|token|value|empty|none|null|true|false|dummy|unused|anything|ollama"
    r"|not.needed|your[_-].*|[x*.]*)|[a-z_]*password[a-z_]*\d?|\$\{.*|\$[A-Z_]+|\{\w+\}|<.*>"
    r"|tg-[0-9a-f]{32}"  # The gateway's own token, which it has to print, and which ends with it.
)
_PATH = re.compile(r"(~|\.{0,2})(/[\w.-]+)+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEXADECIMAL = re.compile(r"[0-9a-f-]{32,}")
_RUNS = re.compile(r"[a-z]+|[A-Z]+|\d+")


def holds_secret(name: str, value: str) -> bool:
    """The one rule for a variable, a setting, a flag or a header, in a config or in a text."""
    kind = kind_of(name)
    if kind == "none":
        return False
    if is_secret(stem := _stem(name), value):
        return True
    if "webhook" in stem:
        return any(map(looks_like_a_key, re.split(r"[/=&]", value)))
    if value.startswith(("/", "~/", "./", "../")) or re.search(r"\s|:[/\\]", value):
        return False
    if kind == "short for password":
        return len(value) >= 6 and not re.fullmatch(r"\d*\.\d+%?|(?i:passed|failed|enabled|disabled)", value)
    if kind == "about a password":
        return is_distinct(value)
    is_login = _LOGIN_NAME.search(stem) and LOGIN.fullmatch(value)
    is_short_key = len(value) >= 10 and value.isalnum() and len(_RUNS.findall(value)) > 0.6 * len(value)
    return bool(is_login) or is_short_key or looks_like_a_key(value)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    """What the name alone says. The less it says, the more a value has to look like a secret."""
    stem = _stem(name)
    if _ORDINARY.search(stem) or likelihood(stem) == "certain":
        return likelihood(stem)
    return next((kind for kind, words in _KINDS.items() if re.search(words, stem)), likelihood(stem))


def _stem(name: str) -> str:
    """`API_KEYS_PROD_2` is an `api_key`, and `WEBHOOK_URL` a `webhook`."""
    words = _STAGES.sub("", "_".join(_WORDS.findall(name)).lower())
    return re.sub(r"(?<=key)s\Z|(?<=password)s\Z|(?<=webhook)_url\Z", "", words)


@lru_cache(maxsize=4096)
def likelihood(name: str) -> Likelihood:
    words = "_".join(_WORDS.findall(name)).lower()
    if _ORDINARY.search(words):
        return "none"
    return "certain" if _CERTAIN.search(words) else "possible" if _POSSIBLE.search(words) else "none"


def is_secret(name: str, value: str) -> bool:
    """The plain cases. A model's identity rests on these, so add new ones to `holds_secret` instead."""
    match likelihood(name):
        case "certain":
            return looks_like_a_key(value) or not _PATH.fullmatch(value)
        case "possible":
            return looks_like_a_key(value) and not _UUID.fullmatch(value)
    return False


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def looks_like_a_key(value: str) -> bool:
    return len(value) >= 16 and " " not in value and looks_random(value)


def looks_random(value: str) -> bool:
    """Small letters, capitals and digits take turns far more often than in a name or a path."""
    if _HEXADECIMAL.fullmatch(value):
        return True
    runs = _RUNS.findall(letters := "".join(filter(str.isalnum, value)))
    return any(run.isdigit() or run.isupper() for run in runs) and len(runs) > 0.35 * len(letters)


def is_distinct(secret: str) -> bool:
    """Whether it cannot be taken for a word, a name or a number, wherever it stands."""
    is_mixed = any(map(str.isdecimal, secret)) and any(each in ascii_letters for each in secret)
    return len(secret) >= (8 if is_mixed else 24)

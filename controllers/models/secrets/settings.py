"""Finding secrets in settings: by a setting's name, in a command line, and in an address."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import unquote

from tidegauge.controllers.models.secrets.names import (
    LOGIN,
    holds_secret,
    is_distinct,
    is_placeholder,
    likelihood,
)

HIDDEN = "***"

_CREDENTIALS = re.compile(r"(?<=://)(?![^\s:/@]*(?::\d+)?[/?])([^\s:/]{0,256}):?(\S{0,512})@")
_QUERY = re.compile(r"(?<=[?&])([\w-]{0,32}(?:key|token|secret|password)|sig|code)=([^&\s'\"]+)", re.I)
# It only looks ahead, since the value of one name may hold the next, as in `--env=TOKEN=x`.
_NAMED = re.compile(
    r"""(?<![\w-])(?=(?:
        (?P<flag>--?[A-Za-z][\w-]*+) (?:=|["']?[\s,]++(?!["']?-))
        | (?P<variable>[\w-]++) =
        | (?:\A|(?<=["'{,])|(?<=,\ )|(?=[Aa]uthorization)) (?P<header>[\w-]++) \\?["']?:\ *+
    )
    (?P<quote>\\?["'])?+ (?:(?i:bearer|basic|token)\ ++)?+
    (?P<value>(?(quote)[^\n]+?(?=(?P=quote))|(?:(?!\\["'])[^\s"'])+)))""",
    re.VERBOSE,
)
_USER_FLAGS = ("-u", "--user")


def secrets_in(node: object, name: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from secrets_in(value, str(key))
            if name == "headers" and is_distinct(header := str(value).removeprefix("Bearer ")):
                yield header
    elif isinstance(node, list):
        for item, its_name in named_items(node, name):
            yield from secrets_in(item, its_name)
    elif name == "api_key_env":
        yield os.environ.get(str(node), "").strip()
    elif is_secret_setting(name, node):
        yield re.sub(r"(?i)\A(bearer|basic|token) ", "", str(node).strip())
    elif isinstance(node, str):
        yield from in_address(node)
        yield from (node[start:end] for start, end in _named_values(node))


def is_secret_setting(name: str, value: object) -> bool:
    return type(value) in (str, int) and value != "" and holds_secret(name, str(value))


def named_items(items: list[object], name: str) -> Iterator[tuple[object, str]]:
    """In a command that is a list of words, a flag names the word after it."""
    for before, item in zip([None, *items], items, strict=False):
        follows_flag = re.fullmatch(r"--?[\w-]+", str(before)) and not str(item).startswith(("-", "{"))
        yield item, str(before) if follows_flag else name


def in_address(text: str) -> Iterator[str]:
    if "://" in text:
        for user, password in _CREDENTIALS.findall(text):
            if password or is_distinct(user):
                yield password or user
                yield b64encode(f"{unquote(user)}:{unquote(password)}".encode(errors="replace")).decode()
        yield from (found[2] for found in _QUERY.finditer(text) if _is_secret_parameter(found[1]))


def hide_in_address(text: str) -> str:
    text = _CREDENTIALS.sub(f"{HIDDEN}@", text)
    return _QUERY.sub(
        lambda found: f"{found[1]}={HIDDEN}" if _is_secret_parameter(found[1]) else found[0], text
    )


def hide_named_values(text: str) -> str:
    pieces, done = [], 0
    for start, end in sorted(_named_values(text)):
        pieces += [text[done:start], HIDDEN] if start >= done else []
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _is_secret_parameter(name: str) -> bool:
    return name.lower() in ("sig", "code") or likelihood(name) != "none"


def _named_values(text: str) -> Iterator[tuple[int, int]]:
    """As in `--api-key X`, `TOKEN=X` and `'Authorization: Bearer X'`, also within Hydra's lists and dicts."""
    for found in _NAMED.finditer(text):
        name = found["flag"] or found["variable"] or found["header"]
        value, start = found["value"], found.start("value")
        if not found["quote"] and _is_in_brackets(text, start):
            value = re.split(r"[,\]}]", value)[0]
        if name in _USER_FLAGS and (login := LOGIN.fullmatch(value)):
            name, value, start = "password", login[2], start + login.end(1)
        if holds_secret(name, value) and not is_placeholder(value) and not value.startswith("{"):
            yield start, start + len(value)


def _is_in_brackets(text: str, place: int) -> bool:
    return sum(text.count(each, 0, place) for each in "[{") > sum(text.count(each, 0, place) for each in "]}")

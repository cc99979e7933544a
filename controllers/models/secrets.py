"""Keeping keys and passwords out of all that is stored or shown."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

_SECRET_NAME = re.compile(r"(api.?key|[_-]key|token|secret|password|authorization|cookie)\Z", re.I)
_CREDENTIALS = re.compile(r"(?<=://)([^\s:/]{0,256}):?(\S{0,512})@")
_QUERY_SECRET = re.compile(
    r"(?<=[?&])((?:[\w-]{0,32}(?:key|token|secret|password)|sig|code)=)([^&\s'\"]+)", re.I
)

# A shorter value is a placeholder, such as vLLM's EMPTY, and would match ordinary words.
_SHORTEST_SECRET = 8


class Secrets:
    """The secrets that a config and the environment hold."""

    def __init__(self, config: object = None) -> None:
        proxies = [value for name, value in os.environ.items() if name.lower().endswith(("_proxy", "_uri"))]
        named = {name: value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
        given = set(_find([config, proxies]))
        found = given | set(_find(named))
        self._short = sorted(secret for secret in given if 0 < len(secret) < _SHORTEST_SECRET)
        self._long = sorted((s for s in found if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)

    def hide_in_reply(self, text: str) -> str:
        """Only what is surely a secret goes, since a reply is acted on and measured."""
        for secret in self._long:
            text = text.replace(secret, HIDDEN)
        return text

    def hide(self, text: str) -> str:
        """For errors and commands, where hiding too much does no harm."""
        text = self._hide_in_setting(text)
        for secret in self._short:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        return text

    def hide_in_config(self, node: Any, name: str = "") -> Any:
        if isinstance(node, dict):
            if name == "headers":
                return dict.fromkeys(node, HIDDEN)
            return {key: self.hide_in_config(value, str(key)) for key, value in node.items()}
        if isinstance(node, list):
            return [self.hide_in_config(item, name) for item in node]
        if isinstance(node, str):
            if _SECRET_NAME.search(name):
                return HIDDEN
            return self._hide_in_setting(node) if name.endswith(("url", "uri")) else self.hide_in_reply(node)
        return node

    def _hide_in_setting(self, text: str) -> str:
        text = _CREDENTIALS.sub(f"{HIDDEN}@", self.hide_in_reply(text))
        return _QUERY_SECRET.sub(rf"\1{HIDDEN}", text)


def _find(node: object, name: str = "") -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _find(value, str(key))
    elif isinstance(node, list):
        for item in node:
            yield from _find(item, name)
    elif isinstance(node, str):
        if name == "api_key_env":
            yield from _spellings(os.environ.get(node, "").strip())
        elif _SECRET_NAME.search(name):
            yield from _spellings(node.strip().removeprefix("Bearer "))
        elif "://" in node[:16]:
            for user, password in _CREDENTIALS.findall(node):
                yield from _spellings(password or user)
                yield b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
            for _, value in _QUERY_SECRET.findall(node):
                yield from _spellings(value)


def _spellings(secret: str) -> set[str]:
    return {secret, unquote(secret), quote(secret, safe="", errors="replace")}

"""Telling a model's thinking from its answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

# The second and third spellings are Mistral's and Kimi's.
_TAG = re.compile(r"</?(?:think|thinking|thought|seed:think)>|(?-i:\[/?THINK\])|◁/?think▷", re.I)
_OBJECT = re.compile(r'\{\s*"')
_MOST_OBJECTS = 100
_decode = json.JSONDecoder(strict=False).raw_decode


def without_thinking(text: str) -> str:
    """Drop think blocks, an unclosed one, and all before a closing tag that the chat template opened."""
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _tags(text):
        closes = "/" in tag[0]
        if not thinking:
            if closes:
                kept.clear()
            else:
                kept.append(text[start : tag.start()])
        start, thinking = tag.end(), not closes
    return "".join(kept) + ("" if thinking else text[start:])


def marks_its_thinking(text: str) -> bool:
    return any(_tags(text))


def json_objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each outermost object, with its start and its end."""
    end = 0
    for opening in islice(_OBJECT.finditer(text), _MOST_OBJECTS):
        with suppress(ValueError, RecursionError):
            if (start := opening.start()) >= end:
                value, end = _decode(text, start)
                yield value, start, end


def _tags(text: str) -> Iterator[re.Match[str]]:
    """Those outside JSON objects. Inside one, a tag is a file's content."""
    if _TAG.search(text):
        position = 0
        for _, start, end in json_objects(text):
            yield from _TAG.finditer(text, position, start)
            position = end
        yield from _TAG.finditer(text, position)

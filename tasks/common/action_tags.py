"""The `<action>` tags in a reply."""

import re
from collections.abc import Iterable, Iterator

ACTION_TAG = re.compile(r"<(/?)action>", re.I)


def between(tags: Iterable[re.Match[str]]) -> Iterator[slice]:
    """Where the content of each pair of tags is."""
    opened = None
    for tag in tags:
        if not tag[1]:
            opened = tag.end()
        elif opened is not None:
            yield slice(opened, tag.start())
            opened = None

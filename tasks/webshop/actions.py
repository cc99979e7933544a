"""The two actions, `search[words]` and `click[label]`, as text."""

import re

# As in the original, the verb is in lower case, no `[` may follow the first, and the rest is ignored.
_ACTION = re.compile(r"(search|click)\[([^\[\n]+)\][^\[]*")


def parse(action: str) -> tuple[str, str] | None:
    """The verb and its argument, in lower case."""
    found = _ACTION.fullmatch(action.strip())
    return (found[1], found[2].lower()) if found else None


def search(words: str) -> str:
    return f"search[{' '.join(words.lower().replace('[', ' ').replace(']', ' ').split())}]"


def click(label: str) -> str:
    return f"click[{label.lower()}]"


def clickable(label: str) -> bool:
    return parse(click(label)) == ("click", label)

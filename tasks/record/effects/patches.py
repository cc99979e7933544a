"""The files that a patch names, in Codex's form or as a unified diff."""

import re

from tidegauge.tasks.record.effects.part import Change, Part

_FILE = re.compile(r"(?m)^(?:\*\*\* (Add|Update|Delete) File: |\+\+\+ (?:b/)?(?!/dev/null))([^\t\r\n]+)")
_CHANGES: dict[str, Change] = {"Add": "write", "Delete": "remove"}


def patched(patch: str) -> list[Part]:
    parts = [
        Part("edit", (name.strip(),), _CHANGES.get(verb, "modify")) for verb, name in _FILE.findall(patch)
    ]
    return parts or [Part("edit")]

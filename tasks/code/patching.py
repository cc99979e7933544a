"""The three forms of a patch. Each either applies whole, or is refused with the reason."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tidegauge.tasks.code.actions import Patch
from tidegauge.tasks.code.workspace import Refusal, Workspace

_HUNK = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))?)?")
_NO_FILE = "/dev/null"


@dataclass
class _Hunk:
    line: int | None
    """How many lines stand before it, by its header."""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    unterminated: bool = False


@dataclass
class _FileDiff:
    source: str
    target: str
    hunks: list[_Hunk] = field(default_factory=list)


def edits(patch: Patch, workspace: Workspace) -> dict[str, str | None]:
    """The new text of each file that the patch touches, and None for one that it deletes."""
    if sum(form is not None for form in (patch.content, patch.search, patch.diff)) != 1:
        raise Refusal('A patch needs exactly one of "content", "search" with "replace", or "diff".')
    if patch.diff is not None:
        return _diffed(patch.diff, patch.path, workspace)
    path = workspace.resolve(patch.path)
    if patch.search is not None:
        return {path: _replaced(workspace.text(path), patch.search, patch.replace, path)}
    return {path: patch.content}


def _replaced(text: str, search: str, replacement: str | None, path: str) -> str:
    if replacement is None or not search:
        raise Refusal('Give both "search" and "replace".')
    if (count := text.count(search)) != 1:
        raise Refusal(f"The search text occurs {count} times in {path}. It must occur exactly once.")
    return text.replace(search, replacement)


def _diffed(diff: str, default: str, workspace: Workspace) -> dict[str, str | None]:
    changed: dict[str, str | None] = {}
    for part in _parts(diff, default):
        source = None if part.source == _NO_FILE else _named(part.source, workspace)
        if source and source not in workspace.files and part.target != _NO_FILE:  # such as app.py.orig
            source = _named(part.target, workspace)
        text = "" if source is None else changed.get(source) or workspace.text(source)
        if source is not None:
            changed[source] = None
        if part.target != _NO_FILE:
            target = _named(part.target, workspace)
            changed[target] = _applied(text, part.hunks, target)
    if not changed:
        raise Refusal("The diff has no hunk. Each starts with a line such as @@ -3,2 +3,2 @@.")
    return changed


def _named(name: str, workspace: Workspace) -> str:
    is_prefixed = name.startswith(("a/", "b/")) and name not in workspace.files
    return workspace.resolve(name[2:] if is_prefixed else name)


def _parts(diff: str, default: str) -> Iterator[_FileDiff]:
    """Models miscount lines, so a hunk ends where the next begins, whatever its header says."""
    lines = re.sub(r"\n{2,1000}(?=@@|diff |--- )", "\n", diff.rstrip("\n")).split("\n")
    part, hunk = _FileDiff(default, default), None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("--- ") and following.startswith("+++ "):
            if part.hunks:
                yield part
            source, target = (each[4:].partition("\t")[0].strip() for each in (line, following))
            part, hunk = _FileDiff(source, target), None
        elif header := _HUNK.match(line):
            hunk = _Hunk(max(0, int(header[1]) - (header[2] != "0")) if header[1] else None)
            part.hunks.append(hunk)
        elif hunk is None or line.startswith(("diff ", "```")):
            hunk = None
        elif line.startswith("\\"):
            hunk.unterminated = not following.startswith("+")
        elif line[:1] in ("", " ", "-", "+"):
            if not line.startswith("+"):
                hunk.old.append(line[1:])
            if not line.startswith("-"):
                hunk.new.append(line[1:])
        else:
            raise Refusal(f"Each line of a hunk starts with a space, - or +, unlike {line[:60]!r}.")
    if part.hunks:
        yield part


def _applied(text: str, hunks: list[_Hunk], path: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    shift = 0
    for number, hunk in enumerate(hunks, 1):
        size = len(hunk.old)
        places = [n for n in range(len(lines) - size + 1) if lines[n : n + size] == hunk.old]
        if not places:
            raise Refusal(f"Hunk {number} does not match {path}. Read the file, and copy its lines exactly.")
        if len(places) > 1 and hunk.line is None:
            raise Refusal(f"Hunk {number} matches {path} in {len(places)} places. Give it more context.")
        _, place = min((abs(place - shift - (hunk.line or 0)), place) for place in places)
        lines[place : place + size] = hunk.new
        shift += len(hunk.new) - size
    return "\n".join(lines) + ("" if hunks[-1].unterminated or not lines else "\n")

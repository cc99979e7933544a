"""SWE-agent's own commands. They are typed at a shell, but an edit's lines are not quoted for one."""

import re

from msgspec.structs import replace

from tidegauge.tasks.record.effects.part import Change, Part

OPEN_FILE = "(the open file)"
COMMAND = re.compile(
    r"str_replace_editor (?P<verb>\w+) +['\"]?(?P<path>[^\s'\"]+)"
    r"|(?P<name>open|create) +['\"]?(?P<file>[^\s'\"]*[./][^\s'\"]+)['\"]?(?: \d+)?$"
    r"|(?P<lines>edit \d+:\d+)|(?P<edit>(?:edit|insert) ['\"])"
    r"|(?P<search>find_file|search_dir|search_file)\b|(?P<read>goto \d|scroll_up|scroll_down|filemap\b)"
    r"|(?P<finish>submit$)"
)
_CHANGES: dict[str, Change] = {"create": "write", "undo_edit": "restore"}


def editor(verb: str, path: str, content: str = "") -> Part:
    """The editor that Anthropic defined, which SWE-agent, OpenHands and Inspect all offer."""
    files = (path,) if path else ()
    if verb in ("view", "open"):
        return Part("read", files)
    return Part("edit", files, _CHANGES.get(verb, "modify"), content, only_adds=verb == "insert")


def part_of(text: str) -> Part | None:
    if not (found := COMMAND.match(text)):
        return None
    if verb := found["verb"] or found["name"]:
        part = editor(verb, found["path"] or found["file"], text.partition("--file_text ")[2])
        return replace(part, opens=bool(found["name"]))
    if found["lines"] or found["edit"]:
        return Part("edit", (OPEN_FILE,))
    return Part("search" if found["search"] else "read" if found["read"] else "finish")

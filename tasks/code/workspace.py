"""An episode's files. They are held in memory, so no path or link can lead out of them."""

import difflib
import posixpath
import re
from collections.abc import Mapping
from functools import cached_property

from tidegauge.tasks.code.problem import overlay
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.sandbox.contract import WORKSPACE
from tidegauge.tasks.sandbox.files import MAX_BYTES, MAX_FILES, Files, is_plain_path

MOST_CHARACTERS = 12_000
MOST_LISTED = 60
MOST_MATCHES = 50
_LONGEST_DIFFED = 100_000


class Refusal(Exception):
    """An action cannot be taken. The message tells the model why."""


class Workspace:
    """Never changed: an edit makes a new one."""

    def __init__(self, files: Files) -> None:
        self.files = files

    @cached_property
    def key(self) -> str:
        return digest(dict(self.files))

    def resolve(self, path: str) -> str:
        plain = posixpath.normpath(path.strip().removeprefix(f"{WORKSPACE}/"))
        if not is_plain_path(plain):
            raise Refusal(f"{path[:80]!r} is not a file's path inside the project.")
        return plain

    def text(self, path: str) -> str:
        """With Unix line ends, which is how a model writes what it has read."""
        if path not in self.files:
            raise Refusal(f"There is no file {path}.")
        try:
            return self.files[path].decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise Refusal(f"{path} is not UTF-8 text.") from None

    def edited(self, edits: Mapping[str, str | None]) -> "Workspace":
        files = {path: content for path, content in self.files.items() if edits.get(path, "") is not None}
        for path, text in edits.items():
            if text is not None and not self._reads_as(path, text):
                if len(changed := overlay(files, {path: text.encode()})) < len(files) + (path not in files):
                    raise Refusal(f"{path} clashes with a file or a folder that exists.")
                files = changed
        if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_BYTES:
            raise Refusal(f"A project may have {MAX_FILES} files and {MAX_BYTES // 2**20} MB.")
        return Workspace(files)

    def listing(self, folder: str = "", most: int = MOST_LISTED) -> str:
        paths = self._within(folder)
        more = f", and {len(paths) - most} more" if len(paths) > most else ""
        return f"Files: {', '.join(paths[:most]) or 'none'}{more}"

    def read(self, path: str, lines: str = "") -> str:
        path = self.resolve(path)
        text = self.text(path).removesuffix("\n").split("\n")
        if not (span := re.fullmatch(r"\s*(\d{0,9})\s*(?:[-:]\s*(\d{0,9}))?\s*", lines)):
            raise Refusal('Write "lines" as a range, such as "200-400".')
        first = max(1, int(span[1] or 1))
        shown = "\n".join(text[first - 1 : int(span[2] or len(text))])
        if len(shown) > MOST_CHARACTERS:
            shown = shown[:MOST_CHARACTERS].rpartition("\n")[0] or shown[:MOST_CHARACTERS]
        last = first + shown.count("\n")
        part = "" if (first, last) == (1, len(text)) else f", lines {first}-{last} of {len(text)}"
        return f"{path}{part}:\n{shown}\n"

    def search(self, query: str, folder: str = "") -> str:
        if not query:
            raise Refusal('Give a "query".')
        matches = [
            f"{path}:{number}: {line.strip()[:200]}"
            for path in self._within(folder)
            for number, line in enumerate(self.files[path].decode(errors="replace").split("\n"), 1)
            if query.lower() in line.lower()
        ]
        more = [f"... and {len(matches) - MOST_MATCHES} more."] if len(matches) > MOST_MATCHES else []
        return "\n".join(matches[:MOST_MATCHES] + more) or "No line holds that text."

    def diff_from(self, old: "Workspace") -> str:
        """For people to read, so it is cut short where it is long."""
        lines: list[str] = []
        for path in sorted(old.files.keys() | self.files.keys()):
            was, now = old.files.get(path, b""), self.files.get(path, b"")
            if was != now:
                texts = [each[:_LONGEST_DIFFED].decode(errors="replace").splitlines() for each in (was, now)]
                lines += difflib.unified_diff(texts[0], texts[1], f"a/{path}", f"b/{path}", lineterm="")
        diff = "\n".join(lines)
        return diff if len(diff) <= 2000 else f"{diff[:2000]}\n..."

    def _reads_as(self, path: str, text: str) -> bool:
        try:
            return self.text(path) == text
        except Refusal:
            return False

    def _within(self, folder: str) -> list[str]:
        if folder.strip() in ("", ".", "./", "/", WORKSPACE):
            return sorted(self.files)
        folder = self.resolve(folder)
        if paths := sorted(path for path in self.files if f"{path}/".startswith(f"{folder}/")):
            return paths
        raise Refusal(f"There is no file or folder {folder}.")

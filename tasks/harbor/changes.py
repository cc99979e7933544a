"""Which of a container's files differ from its image's. An episode's state follows these."""

import re
import stat
from collections.abc import Collection, Iterable
from fnmatch import translate
from typing import NamedTuple

from tidegauge.tasks.code.workspace import Workspace
from tidegauge.tasks.sandbox.containers.container import Container
from tidegauge.tasks.sandbox.files import CLUTTER, Files

MOST_DIFFED_FILES, MOST_DIFFED_BYTES = 20, 100_000
MOST_HASHED_BYTES = 64 * 2**20
REMOVED = b"removed"

# These change by themselves, or under a new name each time, so that no two states would be equal.
_RESTLESS_PATH = re.compile(
    r"/(dev|proc|sys|run|logs|solution|var/(log|cache|tmp|run|lock|lib/apt/lists))(/|$)"
    r"|/(root|home/[^/]+|tmp)/\.|/tmp/(tmp|pytest-|pip-|hsperfdata|claude|go-build|node-|tmux-|cc\w{6}\.)"
)
_RESTLESS_NAME = re.compile("|".join(map(translate, (*CLUTTER, "*.log", "*.pid", "*.sock", "nohup.out"))))
_SCRATCH = "/tmp/"


class _Stamp(NamedTuple):
    mode: int
    size: int
    changed_at: str

    def mark(self, hashed: str | None) -> bytes:
        """A link or a very large file is known by its size."""
        return f"{self.mode:o} {hashed or (0 if stat.S_ISDIR(self.mode) else self.size)}".encode()


class Changes:
    """A file is read only when its stamp is new, since one command may install thousands."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._marks: dict[tuple[str, _Stamp], bytes] = {}
        self._originals: dict[str, bytes] = {}
        self._texts = {REMOVED: b""}
        self._first_in_volumes: dict[str, _Stamp] | None = None

    async def look(self) -> Files:
        """A mark for each path that differs. Equal marks mean equal content and mode."""
        container = self._container
        listed = await container.engine.call("diff", container.name)
        kinds = {line[2:]: line[0] for line in listed.decode(errors="surrogateescape").split("\n") if line}
        kinds |= await self._in_volumes()
        kinds = {path: kind for path, kind in kinds.items() if not _is_restless(path)}
        stamps = await _stamps(container, [path for path in kinds if kinds[path] != "D"])
        # An engine lists every folder above a change.
        stamps = {p: each for p, each in stamps.items() if kinds.get(p) == "A" or not stat.S_ISDIR(each.mode)}
        new = {path: stamp for path, stamp in stamps.items() if (path, stamp) not in self._marks}
        self._marks |= {(path, new[path]): mark for path, mark in (await self._read(container, new)).items()}
        marks = {path: self._marks[path, stamp] for path, stamp in stamps.items()}
        marks |= {path: REMOVED for path in kinds if kinds[path] == "D"}
        await self._learn_originals([p for p in marks if kinds.get(p) != "A" and p not in self._originals])
        return {path: mark for path, mark in marks.items() if mark != self._originals.get(path)}

    def diff(self, before: Files, after: Files, paths: Collection[str]) -> str:
        """A file that is large, or one of many, is only named."""
        old, new = (
            {path: self._texts.get(files.get(path, self._originals.get(path, REMOVED))) for path in paths}
            for files in (before, after)
        )
        shown = [path for path in paths if old[path] != new[path] and None not in (old[path], new[path])]
        texts = [Workspace({_printable(p)[1:]: each[p] or b"" for p in shown}) for each in (old, new)]
        named = sorted(map(_printable, {*paths} - {*shown}))
        more = f", and {len(named) - 5} more" if len(named) > 5 else ""
        others = f"Changed: {', '.join(named[:5])}{more}" if named else ""
        return "\n".join(filter(None, [texts[1].diff_from(texts[0]), others]))

    async def _in_volumes(self) -> dict[str, str]:
        """An engine's diff leaves volumes out. This marks what was Added, Changed or Deleted, as it does."""
        if not (volumes := self._container.image.config.volumes):
            return {}
        listed = await self._container.as_root('find "$@" -print0 2>/dev/null; true', *volumes)
        now = await _stamps(self._container, listed.decode(errors="surrogateescape").split("\0"))
        first = self._first_in_volumes = self._first_in_volumes or now
        differing = (path for path in first | now if first.get(path) != now.get(path))
        return {path: "A" if path not in first else "C" if path in now else "D" for path in differing}

    async def _learn_originals(self, paths: Collection[str]) -> None:
        """So that an edit which is undone leads back to the state before it."""
        if paths:
            async with Container(self._container.engine, self._container.image).running() as untouched:
                marks = await self._read(untouched, await _stamps(untouched, paths))
            self._originals |= {path: marks.get(path, REMOVED) for path in paths}

    async def _read(self, container: Container, stamps: dict[str, _Stamp]) -> dict[str, bytes]:
        sizes = {path: each.size for path, each in stamps.items() if stat.S_ISREG(each.mode)}
        sums = await _each(container, "md5sum", [path for path in sizes if sizes[path] <= MOST_HASHED_BYTES])
        hashes = {line[34:]: line[:32] for line in sums}
        marks = {path: each.mark(hashes.get(path)) for path, each in stamps.items()}
        small = [path for path in sizes if sizes[path] <= MOST_DIFFED_BYTES]
        if 0 < len(small) <= MOST_DIFFED_FILES:
            texts = await container.read(small, MOST_DIFFED_BYTES)
            self._texts |= {marks[path]: text for path, text in texts.items() if b"\0" not in text}
        return marks


def changed_work(before: Files, after: Files, workdir: str) -> list[str]:
    """A scratch file moves the state on, but leaves the work, and any test of it, as it was."""
    is_work = f"{workdir}/".startswith(_SCRATCH)
    differing = (path for path in sorted({*before, *after}) if before.get(path) != after.get(path))
    return [path for path in differing if is_work or not path.startswith(_SCRATCH)]


def _is_restless(path: str) -> bool:
    return bool(_RESTLESS_PATH.match(path) or any(map(_RESTLESS_NAME.match, path.split("/"))))


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


async def _stamps(container: Container, paths: Iterable[str]) -> dict[str, _Stamp]:
    lines = (line.split("|", 3) for line in await _each(container, "stat -c '%f|%s|%z|%n'", paths))
    return {each[3]: _Stamp(int(each[0], 16), int(each[1]), each[2]) for each in lines if len(each) == 4}


async def _each(container: Container, program: str, paths: Iterable[str]) -> list[str]:
    """A file may be gone by now, and then has no line."""
    if not (listed := "\0".join(paths).encode(errors="surrogateescape")):
        return []
    said = await container.as_root(f"xargs -0 {program} -- 2>/dev/null; true", stdin=listed)
    return said.decode(errors="surrogateescape").split("\n")

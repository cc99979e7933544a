"""A folder in which a harness keeps one attempt."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tidegauge.pipeline.importers import formats
from tidegauge.pipeline.importers.contract import Found, Log, Notice, Options, Unreadable
from tidegauge.pipeline.importers.logfile import LogFile


@dataclass
class Trial:
    path: Path
    root: Path
    files: Sequence[Path] = ()
    """Those of its files that lie in the PATH being read."""
    insisted: str | None = None
    options: Options = field(default_factory=Options)
    names: Sequence[str] | None = None
    """Of all that the folder holds, if it has been listed."""

    def harness(self) -> str | None:
        return next((name for name in formats.HARNESSES if formats.harness(name).holds_trial(self)), None)

    def file(self, relative: str) -> Log | None:
        if relative.partition("/")[0] not in self._ways_in:
            return None
        inside = LogFile(self.path / "_", self.root)
        return inside.beside(relative) or inside.beside(f"{relative}.gz")

    def read(self, relative: str) -> list[Found]:
        """A damaged log costs the trial its turns, but not its verdict."""
        place = self.path / relative
        insisted = None if self.insisted in formats.HARNESSES else self.insisted
        logs: dict[str, list[Log]] = {}
        try:
            for path in self.files:
                if path.is_relative_to(place) or path == place.with_name(f"{place.name}.gz"):
                    log = LogFile(path, self.root)
                    if name := formats.recognised(log, insisted, self.options):
                        logs.setdefault(name, []).append(log)
                    elif path.parent == place.parent and not insisted:
                        raise Unreadable("it is empty, cut off or not valid JSON")
            for name in sorted(logs, key=[*formats.NAMES, insisted].index):
                if found := [*formats.read(name, logs[name], self.options)]:
                    return found
        except Unreadable as error:
            return [Notice(f"{place}: {error}", is_fault=True)]
        return []

    @cached_property
    def _ways_in(self) -> set[str]:
        """How a path to a file may start. Every folder is asked for a dozen, and most have none of them."""
        with suppress(OSError):
            names = [each.name for each in self.path.iterdir()] if self.names is None else self.names
            return {"..", *names, *(name.removesuffix(".gz") for name in names)}
        return set()

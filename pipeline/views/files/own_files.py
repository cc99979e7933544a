"""A list of the files that we wrote in a folder, which keeps them apart from the user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tidegauge.pipeline.store.lines import replace


class OwnFiles(NamedTuple):
    path: Path

    def names(self) -> set[str]:
        return set(self.path.read_text(encoding="utf-8").split() if self.path.exists() else ())

    def renew(self, names: Sequence[str]) -> None:
        """Our earlier files that are not among `names` go."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        stale = self.names() - set(names)
        for path in self.path.parent.iterdir():
            if path.name in stale:
                path.unlink()
        replace(self.path, ["\n".join(names).encode()], durable=False)

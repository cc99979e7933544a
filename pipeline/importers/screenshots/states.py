"""Naming the state that each screenshot of an episode shows."""

from hashlib import file_digest
from typing import TYPE_CHECKING

from tidegauge.pipeline.importers.contract import Log, Options
from tidegauge.tasks.common.errors import missing_extra

if TYPE_CHECKING:
    from tidegauge.pipeline.importers.screenshots.similarity import Screens


class ScreenStates:
    def __init__(self, options: Options, *, needs_similarity: bool) -> None:
        """Without the `gui` extra, only identical files are known to be one state."""
        self._options, self._needs_similarity = options, needs_similarity
        self._screens: Screens | None = None
        self._identical: dict[bytes, int] = {}
        self._missing = self._seen = 0

    @property
    def compared_bytes(self) -> bool:
        return bool(self._identical)

    @property
    def saw_enough(self) -> bool:
        """Whether loops could show. The first picture is often missing."""
        return self._missing <= max(self._seen, 1)

    def state(self, picture: Log | None, *, typed: bool = False) -> str:
        """One that is missing shows a state of its own, and so no loop."""
        if picture is None:
            self._missing += 1
            return f"missing screen {self._missing}"
        self._seen += 1
        try:
            from tidegauge.pipeline.importers.screenshots.similarity import Screens
        except ImportError as error:
            if self._needs_similarity:
                raise missing_extra("gui", "Comparing screenshots") from error
            with picture.path.open("rb") as file:
                content = file_digest(file, "sha256").digest()
            return f"screen {self._identical.setdefault(content, len(self._identical)) + 1}"
        self._screens = self._screens or Screens(self._options.screen_threshold)
        return f"screen {self._screens.state(picture, typed=typed) + 1}"


def url_of(picture: Log | None) -> str | None:
    return picture.path.resolve().as_uri() if picture else None

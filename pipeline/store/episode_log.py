"""Workers note when each episode starts and stops, so that a crash leaves a list of suspects."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from tidegauge.pipeline.store.lines import Appender

Key = tuple[str, str, int]
"""The name of the run's folder, the task's id, and the repeat."""
Event = Literal["started", "left", "stored"]


class EpisodeLog(Appender):
    def __init__(self, scratch: Path, job: int) -> None:
        super().__init__(scratch / f"{job}.episodes")

    def note(self, event: Event, key: Key) -> None:
        self.append((event, key))


def take(scratch: Path) -> tuple[set[Key], set[Key]]:
    """The episodes that were stored, and those that were still being played. The logs start afresh."""
    latest: dict[Key, Event] = {}
    for path in scratch.glob("*.episodes"):
        for line in path.read_bytes().splitlines():
            with suppress(msgspec.DecodeError):  # It was torn by the crash.
                event, key = msgspec.json.decode(line, type=tuple[Event, Key])
                latest[key] = event
        path.unlink()
    stored, playing = ({key for key in latest if latest[key] == event} for event in ("stored", "started"))
    return stored, playing

"""Workers tell the parent of their progress through small files in the sweep's scratch folder."""

from contextlib import suppress
from pathlib import Path

import msgspec

from tidegauge.pipeline.spec.progress import Progress
from tidegauge.pipeline.store.lines import replace


def write(scratch: Path, job: int, progress: Progress) -> None:
    with suppress(OSError):  # The journal reports a full disk, where it matters.
        replace(scratch / f"{job}.progress", [msgspec.json.encode(progress)], durable=False)


def read(scratch: Path, job: int | str = "*") -> Progress:
    """That of one job, or of all together."""
    total = Progress()
    for path in scratch.glob(f"{job}.progress"):
        with suppress(FileNotFoundError):
            total += msgspec.json.decode(path.read_bytes(), type=Progress)
    return total


def clear(scratch: Path) -> None:
    for path in scratch.glob("*.progress"):
        path.unlink()

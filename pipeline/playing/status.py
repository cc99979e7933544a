"""What a job has done so far. Workers write it to a file, and the parent reads it."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from tidegauge.pipeline.store.lines import replace


class Status(Struct):
    episodes: int = 0
    errors: int = 0
    calls: int = 0
    """Calls that were paid for, as are `tokens` and `cost`."""
    reused: int = 0
    """Calls that the journal answered."""
    tokens: int = 0
    cost: float = 0.0
    troubles: list[str] = field(default_factory=list)
    """What servers are failing with at this moment."""
    stops: list[str] = field(default_factory=list)
    """Why play stopped early."""
    misconfigured: bool = False

    def __add__(self, other: "Status") -> "Status":
        return Status(
            self.episodes + other.episodes,
            self.errors + other.errors,
            self.calls + other.calls,
            self.reused + other.reused,
            self.tokens + other.tokens,
            self.cost + other.cost,
            list(dict.fromkeys(self.troubles + other.troubles)),
            list(dict.fromkeys(self.stops + other.stops)),
            self.misconfigured or other.misconfigured,
        )

    def publish(self, scratch: Path, job: int) -> None:
        # A full disk is reported by the journal, where it matters.
        with suppress(OSError):
            replace(scratch / f"{job}.status", [msgspec.json.encode(self)], durable=False)

    @staticmethod
    def paid_by(scratch: Path, job: int) -> "Status":
        """A job that is started again, after its worker was lost, has already paid for some calls."""
        with suppress(FileNotFoundError):
            earlier = msgspec.json.decode((scratch / f"{job}.status").read_bytes(), type=Status)
            return Status(calls=earlier.calls, tokens=earlier.tokens, cost=earlier.cost)
        return Status()

    @staticmethod
    def gather(scratch: Path) -> "Status":
        total = Status()
        for path in scratch.glob("*.status"):
            with suppress(FileNotFoundError):
                total += msgspec.json.decode(path.read_bytes(), type=Status)
        return total

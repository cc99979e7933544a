"""What a job has done so far. The sum over all jobs is what the launch has done."""

from msgspec import Struct, field

PATIENCE_SECONDS = 20
"""A wait is mentioned once it has lasted this long."""


class Wait(Struct, frozen=True):
    """Something that the sweep is waiting for."""

    awaited: str
    since: float
    """As `time.time()` gives it."""
    ends: str
    """A sentence that names the setting which ends the wait."""
    quiet_for: float = PATIENCE_SECONDS


class Progress(Struct):
    done: int = 0
    errors: int = 0
    calls: int = 0
    """Calls that were paid for, as are `tokens` and `cost`."""
    reused: int = 0
    """Calls that the journal answered."""
    tokens: int = 0
    cost: float = 0.0
    waits: list[Wait] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """Why play stopped early."""
    misconfigured: bool = False

    def __add__(self, other: "Progress") -> "Progress":
        return Progress(
            self.done + other.done,
            self.errors + other.errors,
            self.calls + other.calls,
            self.reused + other.reused,
            self.tokens + other.tokens,
            self.cost + other.cost,
            self.waits + other.waits,
            list(dict.fromkeys(self.stops + other.stops)),
            self.misconfigured or other.misconfigured,
        )

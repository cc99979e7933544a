"""What a job has done so far. The sum over all jobs is what the launch has done."""

from msgspec import Struct, field


class Progress(Struct):
    done: int = 0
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

    def __add__(self, other: "Progress") -> "Progress":
        return Progress(
            self.done + other.done,
            self.errors + other.errors,
            self.calls + other.calls,
            self.reused + other.reused,
            self.tokens + other.tokens,
            self.cost + other.cost,
            list(dict.fromkeys(self.troubles + other.troubles)),
            list(dict.fromkeys(self.stops + other.stops)),
            self.misconfigured or other.misconfigured,
        )

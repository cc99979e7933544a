from dataclasses import dataclass

SECONDS = {"s": 1, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Quota:
    burst: int
    per_second: float


def parse_quota(text):
    """`30/min` allows a burst of 30 requests, and earns 30 more evenly over each minute."""
    count, unit = text.split("/")
    return Quota(int(count), int(count) / SECONDS[unit])

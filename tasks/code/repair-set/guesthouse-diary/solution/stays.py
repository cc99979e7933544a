from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Stay:
    room: str
    arrival: date
    departure: date

    def clashes_with(self, other):
        return self.room == other.room and self.arrival < other.departure and other.arrival < self.departure

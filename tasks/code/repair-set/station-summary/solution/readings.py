from typing import NamedTuple


class Reading(NamedTuple):
    station: str
    celsius: float


class Feed:
    """The readings in lines of `station,celsius`. Like a list, it can be iterated any number of times."""

    def __init__(self, text):
        self._rows = [line.split(",") for line in text.splitlines() if line.strip()]

    def __iter__(self):
        for station, celsius in self._rows:
            yield Reading(station.strip(), float(celsius))

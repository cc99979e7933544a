"""Adding up what several processes gathered."""

from typing import Self


class Additive:
    """Each of its attributes can be added to, as a number, a list and a Counter can."""

    def __iadd__(self, later: Self) -> Self:
        for name in vars(self):
            vars(self)[name] += getattr(later, name)
        return self

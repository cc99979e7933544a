"""Adding up what several processes gathered."""

from operator import iadd
from typing import Self


class Additive:
    """Each of its attributes is a number, a list, a Counter or another Additive."""

    def __iadd__(self, later: Self) -> Self:
        vars(self).update({name: iadd(own, getattr(later, name)) for name, own in vars(self).items()})
        return self

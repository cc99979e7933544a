"""One finding: a sentence, and the figures behind it."""

from collections.abc import Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    headline: str
    details: Sequence[str]
    alarm: bool = False
    """It puts the other findings in doubt, so it is shown first."""

    @staticmethod
    def on(
        headline: str, details: Sequence[str], *, alarm: bool = False, exploratory: bool = False
    ) -> "Claim":
        return Claim(f"{headline}{' (exploratory)' * exploratory}.", details, alarm)

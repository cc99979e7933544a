"""One finding: a sentence, and the figures behind it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tidegauge.pipeline.analysis.comparisons.contrast import Contrast


class Claim(NamedTuple):
    headline: str
    details: Sequence[str]
    alarm: bool = False
    """It puts the other findings in doubt, so it is shown first."""
    question: str = ""
    """Such as `which run leads`, if all that it says is that this is undecided."""

    @staticmethod
    def on(
        headline: str, details: Sequence[str], *, alarm: bool = False, exploratory: bool = False
    ) -> "Claim":
        return Claim(f"{headline}{' (exploratory)' if exploratory else ''}.", details, alarm)

    @staticmethod
    def undecided(question: str, details: Sequence[str], contrasts: Collection[Contrast]) -> "Claim":
        is_unscored = any(each.hangs_on_unknown for each in contrasts)
        reason = "Unscored episodes leave it open" if is_unscored else "Too few tasks to tell"
        claim = Claim.on(
            f"{reason} {question}", details, exploratory=any(each.exploratory for each in contrasts)
        )
        return claim._replace(question=question)

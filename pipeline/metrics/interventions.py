"""What remedies and managed memory did, and what it cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tidegauge.tasks.record import Episode, Usage

_NO_REMEDIES = ("supervisor", "assignment", "oracle")
_NO_ASIDES = ("act", "supervise")


@dataclass(frozen=True, slots=True)
class Interventions:
    turns_by_source: Counter[str]
    usage_by_purpose: dict[str, Usage]


def interventions(episode: Episode) -> Interventions | None:
    sources = (
        source for turn in episode.turns if turn.notes for source in {note.source for note in turn.notes}
    )
    turns = Counter(source for source in sources if not source.startswith(_NO_REMEDIES))
    usage: dict[str, Usage] = {}
    for call in episode.calls():
        if call.purpose not in _NO_ASIDES:
            usage[call.purpose] = usage.get(call.purpose, Usage()) + call.usage
    return Interventions(turns, usage) if turns or usage else None


def intervention_metrics(episodes: Sequence[Interventions]) -> dict[str, float | None]:
    """Turns on which each remedy stepped in, and the calls beside the actions, which the totals include."""
    turns = sum((each.turns_by_source for each in episodes), Counter[str]())
    metrics: dict[str, float | None] = {f"interventions_{source}": turns[source] for source in sorted(turns)}
    for purpose in sorted({purpose for each in episodes for purpose in each.usage_by_purpose}):
        usage = Usage.total(each.usage_by_purpose.get(purpose, Usage()) for each in episodes)
        metrics |= {f"{purpose}_{name}": getattr(usage, name) for name in usage.__struct_fields__}
    return metrics

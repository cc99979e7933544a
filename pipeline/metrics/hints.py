"""What a hint is worth."""

from collections.abc import Sequence
from statistics import fmean

from tidegauge.pipeline.metrics.intervals import Interval, named
from tidegauge.pipeline.metrics.paired import paired_difference
from tidegauge.pipeline.metrics.score import Score
from tidegauge.pipeline.metrics.summary import Metrics


def auv_per_hint(run: Sequence[Score], without: Sequence[Score], horizon: int) -> Metrics:
    """The paired gain in AUV over the hints an episode took. The interval is the gain's, on that scale."""
    gain = paired_difference(run, without, lambda s: s.auv(horizon))
    if gain is None:
        return {}
    shared = {(s.task_id, s.repeat) for s in without if s.scored}
    paired = [s for s in run if s.scored and (s.task_id, s.repeat) in shared]
    hints = fmean(s.interventions.turns_by_source["hints"] if s.interventions else 0 for s in paired)
    per_hint = Interval(*(value / hints for value in gain)) if hints else None
    return {"hints_per_episode": hints, **named("auv_per_hint", per_hint)}

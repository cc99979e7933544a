"""The control metrics that need a workspace or a supervisor."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tidegauge.tasks.cleaning import cleaned
from tidegauge.tasks.record import Episode, Turn, Usage

RATES = {
    "unverified_finish_rate": ("unverified_finishes", "finishes"),
    "effective_patch_rate": ("effective_patches", "patches"),
    "repeated_failure_rate": ("repeated_failures", "later_failures"),
}


@dataclass(frozen=True, slots=True)
class Control:
    counts: Counter[str]
    usage_by_role: dict[str, Usage]
    """Empty unless a worker played."""


def control(episode: Episode) -> Control | None:
    counts = _count(episode)
    calls = list(episode.calls())
    usage = {}
    if any(call.role == "worker" or call.purpose == "supervise" for call in calls):
        for name, role in (("supervisor", "model"), ("worker", "worker")):
            usage[name] = Usage.total(call.usage for call in calls if call.role == role)
    return Control(counts, usage) if counts or usage else None


def control_metrics(controls: Sequence[Control]) -> dict[str, float | None]:
    counts = sum((each.counts for each in controls), Counter[str]())
    return {
        name: counts[part] / counts[whole] if counts[whole] else None for name, (part, whole) in RATES.items()
    }


def role_metrics(controls: Sequence[Control]) -> dict[str, float | None]:
    """Each role's spending, and how many of the supervisor's orders could not be read."""
    metrics: dict[str, float | None] = {}
    if supervised := [each for each in controls if each.usage_by_role]:
        for role in ("supervisor", "worker"):
            usage = Usage.total(each.usage_by_role[role] for each in supervised)
            metrics |= {f"{role}_{name}": getattr(usage, name) for name in usage.__struct_fields__}
        orders, unreadable = (
            metrics["supervisor_calls"],
            sum(e.counts["unreadable_orders"] for e in supervised),
        )
        metrics["supervisor_format_error_rate"] = unreadable / orders if orders else None
    return metrics


def _count(episode: Episode) -> Counter[str]:
    counts = Counter[str]()
    progress, verified, last_failure = episode.opening_progress, False, None
    for turn in episode.turns:
        verified = bool(turn.passed) or (verified and not turn.changed)
        if turn.kind == "finish" and turn.changed is not None:
            counts.update(finishes=1, unverified_finishes=not verified)
        if turn.kind == "patch" and turn.progress is not None and progress is not None:
            counts.update(patches=1, effective_patches=turn.progress > progress)
        if turn.passed is False:
            failure = _failure(turn)
            if last_failure is not None:
                counts.update(later_failures=1, repeated_failures=failure == last_failure)
            last_failure = failure
        if any(note.source == "supervisor:unreadable" for note in turn.notes):
            counts.update(unreadable_orders=1)
        progress = turn.progress
    return counts


def _failure(turn: Turn) -> set[tuple[str, str]]:
    """Which tests failed and with what error. Tracebacks are left out, since a patch moves their lines."""
    return {(each.test, cleaned(each.error or "")) for each in turn.tests if each.outcome == "failed"}

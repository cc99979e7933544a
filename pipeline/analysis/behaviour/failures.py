"""Putting each failure in one group. The first sign that fits an episode names its group."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tidegauge.pipeline.analysis.behaviour.episode import Behaviour
from tidegauge.pipeline.analysis.behaviour.examples import Example, typical

Cause = Literal["set-up", "limit", "status", "grade", "error", "ending"]

FEWEST_RECURRENCES = 3
MOST_ERRORS = 8
SET_UP_ODDS = 4
"""An error of the harness explains failures only if they show it this many times as often as successes."""

LIMITS = {
    "max_turns": "ran out of turns",
    "max_seconds": "ran out of time",
    "max_cost": "ran out of money",
    "max_tokens": "ran out of tokens",
    "context_overflow": "overflowed the context",
}
SET_UP_STATUSES = ("agent_installation_failed", "AgentSetupTimeoutError", "EnvironmentStartTimeoutError")


@dataclass(frozen=True)
class Group:
    name: str
    cause: Cause
    episodes: Sequence[Behaviour]
    share_of_failures: float
    share_of_successes: float | None
    """Of the successes, those that show the same sign."""
    examples: list[Example]
    shows: Callable[[Behaviour], bool]


class _Sign(NamedTuple):
    name: str
    cause: Cause
    shows: Callable[[Behaviour], bool]
    shows_in_successes: bool = True
    """False where the logs could not tell."""


def failure_groups(episodes: Sequence[Behaviour]) -> list[Group]:
    """A broken set-up comes first, and then the largest."""
    failures = left = [each for each in episodes if each.success is False]
    successes = [each for each in episodes if each.success]
    groups = []
    for name, cause, shows, shows_in_successes in _signs(failures, successes):
        members = [each for each in left if shows(each)]
        if len(members) >= (FEWEST_RECURRENCES if cause == "error" else 1):
            left = [each for each in left if not shows(each)]
            share = sum(map(shows, successes)) / len(successes) if successes and shows_in_successes else None
            examples = typical(members, _TURN_TO_OPEN.get(cause, lambda _: None))
            groups.append(Group(name, cause, members, len(members) / len(failures), share, examples, shows))
    return sorted(groups, key=lambda group: (group.cause != "set-up", -len(group.episodes)))


def _signs(failures: Sequence[Behaviour], successes: Sequence[Behaviour]) -> Iterator[_Sign]:
    for error in _recurring(failures, lambda each: each.harness_error):
        shows = _has(lambda each: each.harness_error, error)
        in_failures, in_successes = sum(map(shows, failures)), sum(map(shows, successes))
        if in_failures * len(successes) >= SET_UP_ODDS * in_successes * len(failures):
            yield _Sign(f"set-up: {error}", "set-up", shows)
    for status in SET_UP_STATUSES:
        yield _Sign(f"set-up: {status}", "set-up", _has(lambda each: each.exit_status, status))
    for ending, name in LIMITS.items():
        yield _at_a_limit(ending, name, failures)
    broke_down = [each for each in failures if each.ending == "failed"]
    usual = {each.exit_status for each in successes}
    for status in sorted({each.exit_status for each in broke_down if each.exit_status} - usual):
        yield _Sign(f"ended with {status}", "status", _has(lambda each: each.exit_status, status))
    for grade in sorted({each.grade for each in failures if each.grade}):
        yield _Sign(grade, "grade", _has(lambda each: each.grade, grade))
    for error in _recurring(failures, _error):
        yield _Sign(f"ended on the error: {error}", "error", _has(_error, error))
    for act in sorted({each.last_act for each in failures if each.last_act}):
        yield _Sign(act, "ending", _has(lambda each: each.last_act, act))
    yield _Sign("failed in another way", "ending", lambda _: True, shows_in_successes=False)


def _has(value: Callable[[Behaviour], str | None], wanted: str) -> Callable[[Behaviour], bool]:
    return lambda each: value(each) == wanted


def _at_a_limit(limit: str, name: str, failures: Sequence[Behaviour]) -> _Sign:
    """In a log, a success that reached a limit ends `solved`, and only its exit status tells."""
    statuses = {each.exit_status for each in failures if each.ending == limit} - {None}
    return _Sign(
        name,
        "limit",
        lambda each: each.ending == limit or (bool(each.success) and each.exit_status in statuses),
        shows_in_successes=bool(statuses) or all(each.is_played for each in failures),
    )


def _recurring(failures: Sequence[Behaviour], error: Callable[[Behaviour], str | None]) -> list[str]:
    counts = Counter(filter(None, map(error, failures)))
    return [each for each, count in counts.most_common(MOST_ERRORS) if count >= FEWEST_RECURRENCES]


def _error(episode: Behaviour) -> str | None:
    return episode.last_error and episode.last_error[0]


def _turn_of_error(episode: Behaviour) -> int | None:
    return episode.last_error and episode.last_error[1]


# The others open at the top, where the grader's results are.
_TURN_TO_OPEN: dict[Cause, Callable[[Behaviour], int | None]] = {
    "error": _turn_of_error,
    "limit": lambda episode: episode.turns,
    "ending": lambda episode: episode.turns,
}

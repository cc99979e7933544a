"""The words in which people say how an episode went. One that is not understood raises ValueError."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from tidegauge.tasks.custom.tables import cells
from tidegauge.tasks.record.episode import Ending

Stop = Literal[
    "finished", "gave_up", "max_turns", "max_tokens", "max_seconds", "max_cost", "context_overflow", "error"
]
"""Why the agent stopped, as far as a log says. `error` is never its fault."""

GIVEN_ERROR = "its outcome is given as an error"

_YES = "true t yes y success successful succeeded solved resolved pass passed correct win won"
_NO = "false f no n failure unsuccessful fail failed unsolved unresolved incorrect loss lose lost"
_TRUTHS = {
    **dict.fromkeys([*_YES.split(), "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys([*_NO.split(), "falsch", "faux", "falso"], False),
}
_PHRASES: dict[Ending, str] = {
    "finished": "finish, done, complete, completed, submit, submitted",
    "gave_up": "give up, giveup, given up, quit, forfeit, forfeited, abandoned, surrendered, resigned",
    "max_seconds": "timeout, timed out, timedout, time out, time up",
    "max_turns": "truncated",
    "failed": "stuck, loop, looped, stuck in loop, dead, died, format, parse, parsing, too many errors",
}
_NAMED: dict[str, Ending] = {
    **{ending.replace("_", " "): ending for ending in get_args(Ending)},
    **{phrase: ending for ending, phrases in _PHRASES.items() for phrase in phrases.split(", ")},
}
_RESOURCES: dict[Ending, str] = {
    "context_overflow": "context",
    "max_tokens": "token tokens length",
    "max_turns": "step steps turn turns iteration iterations iter iters move moves action actions rounds",
    "max_seconds": "time seconds duration",
    "max_cost": "cost budget money",
}
_LIMIT = {"max", "maximum", "limit", "exceeded", "reached", "exhausted", "overflow", "out", "over", "many"}
_ERROR = {"error", "errored", "exception", "crash", "crashed", "outage"}
_PADDING = {"agent", "episode", "task", "fail", "failed", "failure", "error"}
_UNDER_WAY = {"running", "ongoing", "in progress", "continue", "pending"}
_BARE_TRUTH = re.compile(r"[\d.,]+|[tfyn]|true|false|yes|no")
_STOPS = "timeout, max steps, gave up, error"


class Outcome(NamedTuple):
    success: bool | None = None
    stop: Stop | None = None

    @property
    def error(self) -> str | None:
        return GIVEN_ERROR if self.stop == "error" else None


def outcome_of(ending: Ending | None) -> Outcome:
    """A limit or giving up is a failure. An error, or a mere claim to be done, is no verdict."""
    match ending:
        case None | "unknown":
            return Outcome()
        case "solved" | "failed":
            return Outcome(ending == "solved")
        case stop:
            return Outcome(None if stop in ("finished", "error") else False, stop)


def read_truth(written: object) -> bool | None:
    if (word := cells.word(written)) is None:
        return None
    if word in _TRUTHS:
        return _TRUTHS[word]
    if (number := cells.number(word)) not in (0, 1):
        raise ValueError("true or false (or yes/no, 1/0, success/failure)")
    return number == 1


def read_verdict(written: object) -> Outcome:
    """`completed` is refused, since some mean it as a success and some do not."""
    if (ending := _ending(written)) in ("unknown", "finished"):
        raise ValueError(f"true or false (or yes/no, 1/0, success/failure), or a stop such as {_STOPS}")
    return outcome_of(ending)


def read_score(written: object) -> Outcome:
    """A verdict, or a share of the marks, of which only the whole is a success."""
    with suppress(ValueError):
        share = cells.share(written)
        return Outcome(None if share is None else share >= 1 - 1e-6)
    try:
        return read_verdict(written)
    except ValueError:
        raise ValueError(f"true or false, a score from 0 to 1, or a stop such as {_STOPS}") from None


def read_ending(written: object) -> Ending | None:
    """A bare 0 or `true` is refused, since it may be an exit code or a `done` flag."""
    if (ending := _ending(written)) == "unknown" or _BARE_TRUTH.fullmatch(cells.word(written) or ""):
        raise ValueError(f"a word such as solved, failed, finished, {_STOPS}")
    return ending


def _ending(written: object) -> Ending | None:
    """None for what says nothing, and `unknown` for what is not understood."""
    with suppress(ValueError):
        truth = read_truth(written)
        return None if truth is None else "solved" if truth else "failed"
    if isinstance(written, dict | list):  # The keys of {"error": null} describe nothing.
        return "unknown"
    words = cells.words(cells.text(written)[:200])
    return None if " ".join(words) in _UNDER_WAY else _described(words)


def _described(words: list[str]) -> Ending:
    if {"no", "not", "without"} & {*words}:
        return "unknown"
    if named := _NAMED.get(" ".join(word for word in words if word not in _PADDING)):
        return named
    if _LIMIT & {*words} and "rate" not in words:
        for ending, resources in _RESOURCES.items():
            if {*resources.split()} & {*words}:
                return ending
    return "error" if _ERROR & {*words} else "unknown"

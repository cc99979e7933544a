"""From another framework's trajectory to our record."""

import math
from collections.abc import Iterator
from hashlib import blake2b

from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.tasks.cleaning import cleaned
from tidegauge.tasks.record import Ending, Episode, Turn

START = "start"
"""The first state. No hash is spelled like it, so it never comes up again."""


def to_episode(trajectory: Trajectory, repeat: int) -> Episode:
    return Episode(
        task_id=_text(trajectory.task_id),
        repeat=repeat,
        task_kind=trajectory.task_kind and _text(trajectory.task_kind),
        ending=_ending(trajectory),
        success=trajectory.success,
        error=trajectory.error and _text(trajectory.error),
        usage=trajectory.usage,
        opening=_text(trajectory.opening),
        turns=[
            Turn(
                state=state,
                action=_text(move.action),
                observation=_text(move.observation),
                valid=move.valid,
                progress=_finite(move.progress),
                kind=move.kind and _text(move.kind),
                unreadable=move.unreadable,
                said=_text(move.said),
                started_at=_finite(move.started_at),
                seconds=_finite(move.seconds),
            )
            for move, state in zip(trajectory.moves, _states(trajectory), strict=True)
        ],
    )


def _ending(trajectory: Trajectory) -> Ending:
    success, stop = trajectory.success, trajectory.stop
    if success:
        return "solved"
    if success is False:
        return "failed" if stop is None or stop == "error" else stop
    # `finished` and `gave_up` would say that the task was not solved, which nobody knows.
    return "unknown" if stop is None or stop in ("finished", "gave_up") else stop


def _states(trajectory: Trajectory) -> Iterator[str]:
    """A thought changes nothing in the world, so its stock answer ("OK.") never stands for a state."""
    state = START
    seen: str | None = None
    for move in trajectory.moves:
        if move.state is not None:
            state = _key(move.state)
        elif seen is not None:
            state = _key(cleaned(seen))
        yield state
        seen = None if move.kind == "think" else move.observation


def _key(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _text(text: str) -> str:
    """UTF-8 has no lone surrogates. Written as escapes, two that differ still do."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None

"""From another framework's trajectory to our record."""

import math
from collections.abc import Iterator
from hashlib import blake2b

from tidegauge.pipeline.importers.contract import Stop, Trajectory
from tidegauge.tasks.cleaning import cleaned
from tidegauge.tasks.record import Ending, Episode, Turn

START = "start"
"""The first state. No hash is spelled like it, so it never comes up again."""


def to_episode(trajectory: Trajectory, repeat: int) -> Episode:
    return Episode(
        task_id=encodable(trajectory.task_id),
        repeat=repeat,
        task_kind=trajectory.task_kind and encodable(trajectory.task_kind),
        ending=ending_of(trajectory.success, trajectory.stop),
        success=trajectory.success,
        error=trajectory.error and encodable(trajectory.error),
        usage=trajectory.usage,
        opening=encodable(trajectory.opening),
        turns=[
            Turn(
                state=state,
                action=encodable(move.action),
                observation=encodable(move.observation),
                valid=move.valid,
                progress=_finite(move.progress),
                kind=move.kind and encodable(move.kind),
                unreadable=move.unreadable,
                said=encodable(move.said),
                started_at=_finite(move.started_at),
                seconds=_finite(move.seconds),
            )
            for move, state in zip(trajectory.moves, _states(trajectory), strict=True)
        ],
    )


def ending_of(success: bool | None, stop: Stop | None) -> Ending:
    if success:
        return "solved"
    if success is False:
        return "failed" if stop == "error" else stop or "unknown"
    # `finished` and `gave_up` would say that the task was not solved, which nobody knows.
    return "unknown" if stop is None or stop in ("finished", "gave_up") else stop


def _states(trajectory: Trajectory) -> Iterator[str]:
    """After a thought, the state is the one before it, marked as thought over.

    Its stock answer ("OK.") would make unlike situations equal. The bare state before it would close a cycle
    at every thought, and so hide a loop of thinking and acting.
    """
    world, seen, thought = START, None, False
    for move in trajectory.moves:
        if move.state is not None:
            world = _key(move.state)
        elif seen is not None:
            world = _key(cleaned(seen))
        yield f"{world}+" if thought else world
        thought = move.kind == "think"
        seen = None if thought else move.observation


def _key(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def encodable(text: str) -> str:
    """UTF-8 has no lone surrogates. Written as escapes, two that differ still do."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None

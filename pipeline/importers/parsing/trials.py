"""What the harnesses share: finding and joining an agent's logs, and the tail of what was printed."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from heapq import nlargest

from msgspec.structs import replace

from tidegauge.pipeline.importers.contract import Found, Log, Notice, Trajectory, TrialFolder, Unreadable
from tidegauge.pipeline.importers.parsing import terminus
from tidegauge.tasks.record.episode import Usage

TAIL_CHARACTERS = 4_000

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def joined(found: Iterable[Found]) -> Trajectory:
    """One attempt, from the logs of its consecutive parts. With no logs, its turns are unknown."""
    parts = [each for each in found if isinstance(each, Trajectory)]
    if len(parts) < 2:
        return parts[0] if parts else Trajectory(task_id="", has_turns=False)
    first = parts[0]
    return replace(
        parts[-1],
        system_prompt=first.system_prompt,
        opening=first.opening,
        opening_screenshot=first.opening_screenshot,
        moves=[move for part in parts for move in part.moves],
        marks=set.intersection(*(part.marks for part in parts)),
        has_content=all(part.has_content for part in parts),
        usage=Usage.total(part.usage for part in parts),
        cost_estimated=any(part.cost_estimated for part in parts),
    )


def own_log(folder: TrialFolder, place: str) -> list[Found]:
    """The agent's log in its own format. Several are most often snapshots of one, so the longest counts."""
    found = [*terminus.played(folder, place)] or folder.read(place)
    played = [each for each in found if isinstance(each, Trajectory) and each.moves]
    several = Notice(f"Its {place} holds several logs of turns. Only the longest was read.")
    return [
        *notices(found),
        *[several] * (len(played) > 1),
        *nlargest(1, played, key=lambda each: len(each.moves)),
    ]


def notices(found: Sequence[Found]) -> list[Notice]:
    return [each for each in found if isinstance(each, Notice)]


def mentions(log: Log | None, *keys: str) -> bool:
    with suppress(Unreadable):
        return log is not None and all(f'"{key}"'.encode() in log.head for key in keys)
    return False


def tail(log: Log | None) -> str:
    """Its last lines that are not blank, without colours."""
    with suppress(Unreadable):
        text = _ESCAPES.sub("", log.text.rstrip()[-4 * TAIL_CHARACTERS :] if log else "")
        text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
        # From the start of a line, since half a key would not be masked.
        return text if len(text) <= TAIL_CHARACTERS else text[-TAIL_CHARACTERS:].partition("\n")[2]
    return ""

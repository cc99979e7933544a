"""The marks that stand for secrets in a stored record."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from tidegauge.tasks.record.episode import PREVIEW, Episode, Turn

MARK = "[masked key %d]"
ANY_MARK = re.compile(r"\[masked key (\d{1,9})\]")
ANY_ENCODED_MARK = re.compile(ANY_MARK.pattern.encode())


def renew_previews(changed: Sequence[Turn], before: Sequence[Turn]) -> None:
    """The preview of a long action may have ended in half a key, or half a mark."""
    for turn, was in zip(changed, before, strict=True):
        if turn.whole_action and turn.whole_action != was.whole_action:
            turn.action = turn.whole_action[:PREVIEW] + "".join(turn.action.rpartition("... (")[1:])


def renumbered(episode: Episode) -> Episode:
    """From 1 on, where it was masked in parts: those numbers would help to guess a weak password."""
    encoded, numbers = msgspec.json.encode(episode), dict[bytes, int]()
    counted = ANY_ENCODED_MARK.sub(
        lambda mark: MARK.encode() % numbers.setdefault(mark[0], len(numbers) + 1), encoded
    )
    return msgspec.json.decode(counted, type=Episode) if numbers else episode


def fits(masked: str, text: str) -> bool:
    """Whether masking `text` could have given `masked`."""
    return behind_marks(masked, text) is not None


def behind_marks(masked: str, text: str) -> dict[str, str] | None:
    """What stands in `text` in the place of each mark. None if the two differ elsewhere."""
    first, *pieces = ANY_MARK.split(masked)
    if not (pieces and text.startswith(first) and text.endswith(pieces[-1])):
        return {} if masked == text else None
    found, start = {}, len(first)
    for mark, after, is_last in _marks(pieces):
        end = len(text) - len(after) if is_last else text.find(after, start + 1)
        if end <= start:
            return None
        found[mark], start = text[start:end], end + len(after)
    return found


def _marks(pieces: list[str]) -> Iterator[tuple[str, str, bool]]:
    for place in range(0, len(pieces), 2):
        yield MARK % int(pieces[place]), pieces[place + 1], place + 2 == len(pieces)

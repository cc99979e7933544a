"""A prompt that is measured, hashed and encoded by what it adds to the prompt before it.

Under full memory, doing each of those anew for every call would be most of a long episode's time.
"""

from collections.abc import Sequence
from functools import reduce

import msgspec

from tidegauge.tasks.seeds import digest
from tidegauge.tasks.transcript import Message

_EMPTY = b"[]"


class Conversation(tuple[Message, ...]):
    characters = 0
    hash = ""
    json = _EMPTY

    @staticmethod
    def of(messages: Sequence[Message]) -> "Conversation":
        return messages if isinstance(messages, Conversation) else Conversation().then(messages)

    def then(self, messages: Sequence[Message]) -> "Conversation":
        """These messages, whether or not they start with the present ones."""
        whole = Conversation(messages)
        known = self if whole[: len(self)] == self else Conversation()
        new = whole[len(known) :]
        whole.characters = known.characters + sum([len(message.content) for message in new])
        whole.hash = reduce(digest, new, known.hash)
        whole.json = _joined(known.json, msgspec.json.encode(new))
        return whole


def _joined(first: bytes, second: bytes) -> bytes:
    """Two JSON arrays as one."""
    if first == _EMPTY:
        return second
    if second == _EMPTY:
        return first
    return b",".join([memoryview(first)[:-1], second[1:]])

"""A prompt that is measured and hashed by what it adds to the prompt before it.

Under full memory, hashing all of it for every call would be most of a long episode's time.
"""

from collections.abc import Sequence
from functools import reduce

from tidegauge.tasks.seeds import digest
from tidegauge.tasks.transcript import Message


class Conversation(tuple[Message, ...]):
    characters = 0
    hash = ""

    @staticmethod
    def of(messages: Sequence[Message]) -> "Conversation":
        return messages if isinstance(messages, Conversation) else Conversation().then(messages)

    def then(self, messages: Sequence[Message]) -> "Conversation":
        """These messages, whether or not they start with the present ones."""
        whole = Conversation(messages)
        known = self if whole[: len(self)] == self else Conversation()
        new = whole[len(known) :]
        whole.characters = known.characters + sum(len(message.content) for message in new)
        whole.hash = reduce(digest, new, known.hash)
        return whole

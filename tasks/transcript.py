"""Prompts stored as references, so that an episode grows with its turns and not with their square.

A stored message is its role and then its pieces: `user t2 o5`. `oN` is the observation of turn N (`o0` the
opening one), `rN` the reply to call N, counted from 0, and `tN` is `Episode.texts[N]`.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from msgspec import Struct

from tidegauge.tasks.record import Episode

Role = Literal["system", "user", "assistant"]


class Message(Struct, frozen=True, gc=False):
    role: Role
    content: str


class Transcript:
    """Turns one episode's prompts into references, as they are sent."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._references: dict[str, str] = {}
        self._stored: dict[Message, str] = {}
        self._previous: tuple[Message, ...] = ()
        self._observation = ""
        self._observations = 0
        self._replies = 0

    def observed(self, text: str) -> None:
        self._references.setdefault(text, f"o{self._observations}")
        self._observation = text
        self._observations += 1

    def exchanged(self, prompt: Sequence[Message], reply: str) -> tuple[int, list[str]]:
        """How many messages `prompt` keeps of the prompt before, and references to the others."""
        previous, self._previous = self._previous, prompt if isinstance(prompt, tuple) else tuple(prompt)
        kept = len(previous)
        if self._previous[:kept] != previous:  # Most prompts extend the last, and are spared the walk.
            pairs = enumerate(zip(previous, prompt, strict=False))
            kept = next((n for n, (old, new) in pairs if old != new), len(prompt))
        added = [self._store(message) for message in prompt[kept:]]
        self._references.setdefault(reply, f"r{self._replies}")
        self._replies += 1
        return kept, added

    def _store(self, message: Message) -> str:
        if message not in self._stored:
            whole = message.content in self._references or not self._observation
            pieces = [message.content] if whole else message.content.partition(self._observation)
            self._stored[message] = " ".join([message.role, *map(self._reference, filter(None, pieces))])
        return self._stored[message]

    def _reference(self, text: str) -> str:
        if text not in self._references:
            self._references[text] = f"t{len(self.texts)}"
            self.texts.append(text)
        return self._references[text]


def prompts(episode: Episode) -> Iterator[list[Message]]:
    """What the model was shown in each of the episode's calls."""
    sources = {
        "o": [episode.opening, *(turn.observation for turn in episode.turns)],
        "r": [call.reply.text for call in episode.calls()],
        "t": episode.texts,
    }

    def message(stored: str) -> Message:
        role, *pieces = stored.split()
        return Message(cast(Role, role), "".join(sources[piece[0]][int(piece[1:])] for piece in pieces))

    prompt: list[Message] = []
    for call in episode.calls():
        prompt = [*prompt[: call.kept], *map(message, call.added)]
        yield prompt

"""Prompts stored as references, so that an episode grows with its turns and not with their square.

A stored message is its role and then the pieces of its text: `user t2 o5`. `oN` is the observation of turn N
(`o0` the opening one), `rN` the reply to call N, and `tN` is `Episode.texts[N]`. Its other fields follow as
`image=iN`, `call=ID,NAME,aN`, `answers=ID`, `error=` and `opaque=pN`, where `iN` is `Episode.images[N]`, `aN`
the arguments of the episode's tool call N, and `pN` the opaque part of reply N. All count from 0.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

from tidegauge.tasks.record.episode import Episode, Reply
from tidegauge.tasks.record.message import Message, Opaque, Role, ToolCall


class Transcript:
    """Turns one episode's prompts into references, as they are sent."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.images: dict[str, int] = {}
        self._references: dict[str | Opaque | None, str] = {}
        self._counts: Counter[str] = Counter()
        self._stored: dict[Message, str] = {}
        self._previous: dict[str | None, tuple[Message, ...]] = {}
        self._observation = ""

    def go_on_from(self, episode: Episode) -> None:
        """Its last observation is left to the turn that begins with it."""
        for observation in [episode.opening, *(turn.observation for turn in episode.turns)][:-1]:
            self.observed(observation)
        for call in episode.calls():
            self.replied(call.reply)
        self.texts = [*episode.texts]
        self._references = {text: f"t{n}" for n, text in enumerate(self.texts)} | self._references
        self.images = {url: n for n, url in enumerate(episode.images)}

    def observed(self, text: str) -> None:
        self._held("o", text)
        self._observation = text

    def image(self, url: str | None) -> int | None:
        return self.images.setdefault(url, len(self.images)) if url else None

    def asked(self, prompt: Sequence[Message], role: str | None = None) -> tuple[int, list[str]]:
        """How many messages `prompt` keeps of the prompt before, and references to the others.

        The prompt before is the agent's, or else that of the environment's `role`.
        """
        previous = self._previous.get(role, ())
        self._previous[role] = prompt = prompt if isinstance(prompt, tuple) else tuple(prompt)
        kept = len(previous)
        if prompt[:kept] != previous:  # Most prompts extend the last, and are spared the walk.
            pairs = enumerate(zip(previous, prompt, strict=False))
            kept = next((n for n, (old, new) in pairs if old != new), len(prompt))
        return kept, [self._store(message) for message in prompt[kept:]]

    def replied(self, reply: Reply) -> None:
        self._held("r", reply.text)
        self._held("p", reply.opaque)
        for call in reply.tool_calls:
            self._held("a", call.arguments)

    def _held(self, source: str, value: str | Opaque | None) -> None:
        self._references.setdefault(value, f"{source}{self._counts[source]}")
        self._counts[source] += 1

    def _store(self, message: Message) -> str:
        if message not in self._stored:
            whole = message.content in self._references or not self._observation
            pieces = [message.content] if whole else message.content.partition(self._observation)
            text = map(self._reference, filter(None, pieces))
            self._stored[message] = " ".join([message.role, *text, *self._fields(message)])
        return self._stored[message]

    def _fields(self, message: Message) -> Iterator[str]:
        for url in message.images:
            yield f"image=i{self.image(url)}"
        for call in message.tool_calls:
            yield "call=" + ",".join(map(self._reference, (call.id, call.name, call.arguments)))
        if message.call_id:
            yield f"answers={self._reference(message.call_id)}"
        if message.is_error:
            yield "error="
        if message.opaque and message.opaque in self._references:
            yield f"opaque={self._references[message.opaque]}"

    def _reference(self, text: str) -> str:
        if text not in self._references:
            self._references[text] = f"t{len(self.texts)}"
            self.texts.append(text)
        return self._references[text]


def prompts(episode: Episode, role: str | None = None) -> Iterator[list[Message]]:
    """What the agent's models were shown in each call, or else what the environment's `role` was."""
    replies = [call.reply for call in episode.calls()]
    sources: dict[str, Sequence[Any]] = {
        "o": [episode.opening, *(turn.observation for turn in episode.turns)],
        "r": [reply.text for reply in replies],
        "p": [reply.opaque for reply in replies],
        "a": [call.arguments for reply in replies for call in reply.tool_calls],
        "t": episode.texts,
        "i": episode.images,
    }

    def message(stored: str) -> Message:
        speaker, *pieces = stored.split()
        fields: defaultdict[str, list[Any]] = defaultdict(list)
        for name, _, references in (piece.rpartition("=") for piece in pieces):
            fields[name] += [sources[each[0]][int(each[1:])] for each in references.split(",") if each]
        calls = fields["call"]
        return Message(
            cast(Role, speaker),
            "".join(fields[""]),
            images=tuple(fields["image"]),
            tool_calls=tuple(map(ToolCall, calls[1::3], calls[2::3], calls[::3])),
            call_id="".join(fields["answers"]),
            is_error="error" in fields,
            opaque=next(iter(fields["opaque"]), None),
        )

    prompt: list[Message] = []
    for call in episode.calls() if role is None else episode.calls_of(role):
        prompt = [*prompt[: call.kept], *map(message, call.added)]
        yield prompt

"""An outside agent's request, split into its opening and its exchanges."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from itertools import groupby
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from tidegauge.controllers.gateway.hashing import Hashes, hashes_of, timeless_hash
from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving import SERVING
from tidegauge.controllers.models.contract import Api, Original
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.record.message import ToolCall

# None of these changes a reply, and agents fill them anew in each launch.
_LABELS = (
    *("model", "stream", "stream_options", "metadata", "client_metadata", "user", "prompt_cache_key"),
    *("safety_identifier", "previous_response_id"),
)


class Part:
    """The opening, or an exchange: a reply, and all that follows it up to the next."""

    def __init__(self, api: Api, fields: Json) -> None:
        """`fields` are those of a request that holds only this part."""
        history = SERVING[api].HISTORY
        self.items: list[Json] = fields[history]
        self._settings = {key: fields[key] for key in fields.keys() - {history, "system", "instructions"}}
        self.typed = CODECS[api].read_request(fields)
        self.messages = self.typed.messages
        self.calls = [call for message in self.messages for call in message.tool_calls]
        self.said = self.text("assistant")
        self.mark = mark_of(self.said, self.calls)
        # An agent that writes its actions as text is told their results in a user's message.
        self.result = self.text("tool") if self.calls else self.text("user", "tool")
        words = [
            (each.role, each.content, each.images, [call.name for call in each.tool_calls])
            for each in self.messages
        ]
        self.asked = timeless_hash([words, sorted(tool.name for tool in self.typed.tools)])
        content = [api, fields | {history: [*map(_without_id, self.items)]}]
        self.hashes = hashes_of(content)

    @staticmethod
    def of(api: Api, fields: Json) -> "Part":
        """Each request repeats the last, so a part is read once and shared for as long as one holds it."""
        key = api, sha256(msgspec.json.encode(fields)).digest()
        return _PARTS.get(key) or _PARTS.setdefault(key, Part(api, fields))

    @cached_property
    def settings(self) -> str:
        """Of an opening: a hash of what a stored prompt does not show, such as tools and temperature."""
        return timeless_hash(self._settings)

    def text(self, *roles: str) -> str:
        return "\n\n".join(each.content for each in self.messages if each.role in roles)


_PARTS: WeakValueDictionary[tuple[Api, bytes], Part] = WeakValueDictionary()


class AgentRequest:
    """`items` is its whole history, which a body with a `previous_response_id` does not hold."""

    def __init__(self, original: Original, items: Sequence[Json]) -> None:
        self.serving = SERVING[original.api]
        groups: list[list[Json]] = [[]]
        for is_reply, run in groupby(items, self.serving.is_reply):
            if is_reply:
                groups.append([])
            groups[-1] += run
        history = self.serving.HISTORY
        fields = {key: value for key, value in original.body.items() if key not in _LABELS}
        self.opening = Part.of(original.api, fields | {history: groups[0]})
        self.exchanges = [Part.of(original.api, {history: group}) for group in groups[1:]]
        self.parts = [self.opening, *self.exchanges]
        self.items = [item for part in self.parts for item in part.items]
        # With the shared parts in it, the copy that was just parsed can be freed.
        is_whole = isinstance(sent := original.body[history], list) and len(sent) == len(items)
        self.original = (
            replace(original, body=original.body | {history: self.items}) if is_whole else original
        )
        messages = [each for part in self.parts for each in part.messages]
        self.typed = replace(self.opening.typed, messages=messages, original=self.original)

    @property
    def offers_tools(self) -> bool:
        return bool(self.original.body.get("tools"))

    @property
    def instructions(self) -> str:
        return self.opening.text("system", "developer")

    @property
    def task(self) -> str:
        return self.opening.text("user")

    @cached_property
    def asked(self) -> str:
        """A hash of the conversation alone, which a reply in another protocol's words leaves the same."""
        return digest([part.asked for part in self.parts])

    @property
    def hashes(self) -> Hashes:
        """Of all that could change the reply, which a beta that a header turns on could."""
        betas = [value for name, value in sorted(self.original.headers.items()) if name.endswith("-beta")]
        exact, timeless, resumable = zip(*(part.hashes for part in self.parts), strict=True)
        key = digest(exact, *betas)
        return Hashes(key, digest(timeless), key if resumable == exact else digest(resumable, *betas))

    def with_items(self, items: Sequence[Json]) -> "AgentRequest":
        if items == self.items:
            return self
        body = {key: value for key, value in self.original.body.items() if key != "previous_response_id"}
        return AgentRequest(replace(self.original, body=body | {self.serving.HISTORY: items}), items)


def _without_id(item: Json) -> Json:
    """Codex makes up ids. A reference to an item that the server keeps is nothing but its id."""
    is_reference = item.keys() <= {"id", "type"}
    return item | {"id": None} if "id" in item and not is_reference else item


def mark_of(text: str, calls: Sequence[ToolCall]) -> str:
    """What a reply is known by when the agent sends it back."""
    return f"{calls[0].id} {calls[0].name}" if calls else text.strip()[-200:]

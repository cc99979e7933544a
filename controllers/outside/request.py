"""An outside agent's request, split into its opening and its exchanges."""

import re
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving import SERVING
from tidegauge.controllers.models.contract import Original, Request
from tidegauge.tasks.cleaning import without_launch_marks
from tidegauge.tasks.message import Message, ToolCall
from tidegauge.tasks.seeds import digest

# None of these changes a reply, and agents fill them anew in each launch.
_LABELS = (
    *("model", "stream", "stream_options", "metadata", "client_metadata", "user", "prompt_cache_key"),
    *("safety_identifier", "previous_response_id"),
)
_CACHE_MARK = re.compile(r',"cache_control":\{[^{}]*\}|"cache_control":\{[^{}]*\},')
_TODAY = ("%Y-%m-%d", "%a %b %d %Y", "%A, %B %d, %Y", "%B %d, %Y", "%d %B %Y")


class Part(NamedTuple):
    """The opening, or an exchange: a reply, and all that follows it up to the next."""

    items: list[Json]
    messages: Sequence[Message]

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.tool_calls]

    def text(self, *roles: str) -> str:
        return "\n\n".join(each.content for each in self.messages if each.role in roles)

    @property
    def mark(self) -> str:
        return mark_of(self.text("assistant"), self.calls)


class AgentRequest:
    """`items` is its whole history, which a body with a `previous_response_id` does not hold."""

    def __init__(self, original: Original, items: Sequence[Json]) -> None:
        self.original, self.items = original, items
        self.serving, read = SERVING[original.api], CODECS[original.api].read_request
        groups: list[list[Json]] = [[]]
        for is_reply, run in groupby(items, self.serving.is_reply):
            if is_reply:
                groups.append([])
            groups[-1] += run
        history = self.serving.HISTORY
        head = read(original.body | {history: groups[0]})
        self.opening = Part(groups[0], head.messages)
        self.exchanges = [Part(group, read({history: group}).messages) for group in groups[1:]]
        messages = [each for part in (self.opening, *self.exchanges) for each in part.messages]
        self.typed = Request(messages, 0, head.tools, head.schema, original=original)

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
        said = [
            (each.role, each.content, each.images, [call.name for call in each.tool_calls])
            for each in self.typed.messages
        ]
        return _lasting_hash([said, sorted(tool.name for tool in self.typed.tools)])

    @property
    def content(self) -> str:
        """A hash of all that could change the reply."""
        body = {key: value for key, value in self.original.body.items() if key not in _LABELS}
        items = [item | {"id": None} if "id" in item else item for item in self.items]  # Codex makes up ids.
        return _lasting_hash([self.original.api, body | {self.serving.HISTORY: items}])

    def with_items(self, items: Sequence[Json]) -> "AgentRequest":
        if items == self.items:
            return self
        body = {key: value for key, value in self.original.body.items() if key != "previous_response_id"}
        return AgentRequest(
            msgspec.structs.replace(self.original, body=body | {self.serving.HISTORY: items}), items
        )


def mark_of(text: str, calls: Sequence[ToolCall]) -> str:
    """What a reply is known by when the agent sends it back."""
    return f"{calls[0].id} {calls[0].name}" if calls else text.strip()[-200:]


def _lasting_hash(value: Any) -> str:
    """The same in another launch, on another day. Other dates count, since a task may turn on them."""
    text = _CACHE_MARK.sub("", _encode(value).decode()).replace("\\n", "\n")
    for today in {time.strftime(form, now) for form in _TODAY for now in (time.localtime(), time.gmtime())}:
        text = text.replace(today, "0000-00-00")
    return digest(without_launch_marks(text))


_encode = msgspec.json.Encoder(order="deterministic").encode

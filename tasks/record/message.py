"""One message of a conversation with a model, whatever protocol carries it."""

import re
from base64 import b64encode
from typing import Literal

from msgspec import Struct

Role = Literal["system", "developer", "user", "assistant", "tool"]
INSTRUCTING = ("system", "developer")

_CUT_OFF = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_IMAGE = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.S)


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: str
    """As the model wrote them, which should be a JSON object."""
    id: str = ""


class Opaque(Struct, frozen=True, omit_defaults=True):
    """What a provider wants back with its reply, such as signed reasoning. Only its own codec reads it."""

    api: str
    data: str
    bound_to: str = ""
    """A hash of whatever must be unchanged for the provider to accept it."""


class Message(Struct, frozen=True, gc=False, omit_defaults=True):
    """Journals are keyed by its JSON, so a field that is not used must leave no trace there."""

    role: Role
    content: str
    images: tuple[str, ...] = ()
    """URLs, most often `data:` ones."""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """The call that a tool's result answers."""
    is_error: bool = False
    opaque: Opaque | None = None

    @property
    def characters(self) -> int:
        return len(self.content) + sum(len(call.arguments) for call in self.tool_calls)


def is_cut_off(finish_reason: object) -> bool:
    """Whether a reply reached its cap or the end of the context, in any provider's word for that."""
    return str(finish_reason).lower().rpartition(".")[2] in _CUT_OFF


def image_url(content: bytes) -> str | None:
    """None unless it is of a kind that all three protocols carry."""
    found = _IMAGE.match(content)
    return found and f"data:image/{found.lastgroup};base64,{b64encode(content).decode()}"

"""What a model must offer, and the ways in which it may fail."""

from collections.abc import Awaitable, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from tidegauge.tasks.contract import Tool
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Reply
from tidegauge.tasks.transcript import Message

ActionFormat = Literal["text", "tool", "json", "choice"]


class Request(Struct, frozen=True, omit_defaults=True):
    """A conversation to continue. At most one of `tools`, `schema` and `choices` is set."""

    messages: Sequence[Message]
    seed: int
    tools: Sequence[Tool] = ()
    schema: dict[str, Any] | None = None
    choices: Sequence[str] = ()
    """The reply must be one of these texts."""


class Model(Protocol):
    """Built once in the parent, to be checked, and once in each worker. Building must be cheap.

    A model may also offer:

    - `action_format: ActionFormat`: how it is asked for actions; `text` if absent.
    - `address: str`: models at one address share one `concurrency`.
    - `check()`: raises `UserError` for what can be seen to be wrong without the network.
    - `prepare()`: runs once in the parent before play, to reach a server or fetch weights.
    - `copies: int | None`: for a model in process, how many workers may hold it at once (None: any).
    - `fingerprint`: plain data that defines its replies beyond its settings.
    - `incidental: Sequence[str]`: on the class, the settings that do not define its replies.
    - `close()`.
    """

    def complete(self, request: Request) -> Reply | Awaitable[Reply]: ...


class ModelFailure(Exception):
    """This request got no reply, and sending it again will not help. Its episode ends in `error`."""


class TransientFailure(ModelFailure):
    """The same request may succeed later."""

    def __init__(self, message: str, *, retry_after: float | None = None, throttled: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.throttled = throttled


class ContextOverflow(ModelFailure):
    """The prompt is longer than the model's context."""


class ModelUnusable(ModelFailure, UserError):
    """No request will succeed until the user changes something, so this model's runs stop."""


def folded(messages: Sequence[Message]) -> Sequence[Message]:
    """The system text moved into the first user message, for templates that know no system role."""
    match messages:
        case [Message("system", rules), Message("user", first), *rest]:
            return [Message("user", f"{rules}\n\n{first}"), *rest]
    return messages

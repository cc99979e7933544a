"""A provider's opaque reasoning goes back only where the provider will accept it.

That is to the model that wrote it. Anthropic also signs everything before it, and refuses a request in which
that has changed, as it does whenever a memory leaves out a turn.
"""

from collections.abc import Iterator
from itertools import accumulate, repeat
from operator import attrgetter

from msgspec.structs import replace

from tidegauge.controllers.models.contract import Api, Request
from tidegauge.controllers.models.conversation import Conversation
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.record.episode import Reply


class Binding:
    def __init__(self, model: str, api: Api) -> None:
        self._model, self._binds_history = model, api == "messages"

    def bind(self, reply: Reply, request: Request) -> Reply:
        """Only a conversation with tools hands its reasoning back, so no other stores it."""
        if not (reply.opaque and request.tools):
            return replace(reply, opaque=None)
        *_, context = self._contexts(request)
        return replace(reply, opaque=replace(reply.opaque, bound_to=context))

    def without_stale(self, request: Request) -> Request:
        if not any(map(attrgetter("opaque"), request.messages)):
            return request
        messages = Conversation.of(request.messages).rewritten(
            replace(each, opaque=None) if each.opaque and each.opaque.bound_to not in ("", context) else each
            for each, context in zip(request.messages, self._contexts(request), strict=False)
        )
        return replace(request, messages=messages)

    def _contexts(self, request: Request) -> Iterator[str]:
        """What a reply is bound to, before each message and after the last."""
        if self._binds_history:
            return accumulate(request.messages, digest, initial=digest(self._model, request.tools))
        return repeat(digest(self._model), len(request.messages) + 1)

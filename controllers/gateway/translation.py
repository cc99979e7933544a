"""A request and its reply between two protocols, by way of our own messages."""

import json
from itertools import takewhile

from msgspec.structs import replace

from tidegauge.controllers.gateway.contract import Answer
from tidegauge.controllers.gateway.request import AgentRequest
from tidegauge.controllers.memory.history import alternating
from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.contract import Request
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.message import INSTRUCTING, Message, Opaque
from tidegauge.tasks.record.tool_calls import acceptable


class Translator:
    """For one conversation."""

    def __init__(self) -> None:
        self._reasoning: dict[str, Opaque] = {}
        """By a call's id: what the server wants back, and the agent's protocol cannot carry."""

    def portable(self, request: AgentRequest) -> Request:
        """As every server accepts it: one system message, at the start, and roles that alternate."""
        messages = request.typed.messages
        leading = [*takewhile(lambda each: each.role in INSTRUCTING, messages)]
        system = [Message("system", "\n\n".join(each.content for each in leading))] if leading else []
        rest = [self._portable(each) for each in messages[len(leading) :]]
        return replace(request.typed, messages=alternating([*system, *rest]))

    def _portable(self, message: Message) -> Message:
        if message.role in INSTRUCTING:
            return replace(message, role="user")
        if not message.tool_calls:
            return message
        opaque = self._reasoning.get(message.tool_calls[0].id)
        return replace(message, tool_calls=tuple(map(acceptable, message.tool_calls)), opaque=opaque)

    def for_the_agent(self, answer: Answer, request: AgentRequest) -> tuple[Reply, Json]:
        """The reply as the agent gets it, and its body: the server's own, if they speak one protocol."""
        reply = answer.reply
        if reply.body is not None:
            return reply, request.serving.addressed(json.loads(reply.body), request.original.body)
        taken = {call.id for part in request.exchanges for call in part.calls}
        calls = []
        for number, call in enumerate(reply.tool_calls):  # Some servers give no id, or repeat one.
            calls.append(
                call if call.id and call.id not in taken else replace(call, id=f"{answer.id[:7]}{number:02}")
            )
            taken.add(calls[-1].id)
        if calls and reply.opaque:
            self._reasoning[calls[0].id] = reply.opaque
        model = reply.model or request.original.body.get("model")
        reply = replace(reply, tool_calls=tuple(calls), opaque=None, reasoning=None, model=model)
        body = CODECS[request.original.api].write_reply(reply, answer.id)
        return reply, request.serving.addressed(body, request.original.body)

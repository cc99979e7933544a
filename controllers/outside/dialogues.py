"""Telling apart the conversations that reach the gateway. No protocol names them, so their content must."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tidegauge.controllers.contract import Memory
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving import SERVING
from tidegauge.controllers.models.contract import Original
from tidegauge.controllers.outside.contract import Refusal
from tidegauge.controllers.outside.request import AgentRequest, mark_of
from tidegauge.tasks.message import Opaque
from tidegauge.tasks.record import Reply
from tidegauge.tasks.seeds import digest

_KEPT_BY_THE_SERVER = "The gateway must see the whole conversation, so send it in each request, in place of"


@dataclass(eq=False)
class Dialogue:
    """One conversation of an agent with its model. A subagent, or a compacted history, is another."""

    opening: str
    """A hash of what came before the first reply."""
    given: int
    """The exchanges that its first request held already, such as worked examples."""
    owner: Any = None
    aside: bool | None = None
    memory: Memory | None = None
    notes: dict[tuple[int, str], str] = field(default_factory=dict)
    """By the number and the mark of the exchange that each follows."""
    edits: dict[int, str] = field(default_factory=dict)
    """By the number of an exchange: a hash of how the history was edited when its reply was written."""
    reasoning: dict[str, Opaque] = field(default_factory=dict)
    """By a call's id: what the server wants back, and the agent's protocol cannot carry."""
    latest: str | None = None
    """The mark of its last reply, until a request has gone on from that."""
    response: tuple[str, list[Json]] = field(default_factory=lambda: ("", []))
    """The id of its last response, and the history that this stands for."""


class Dialogues:
    def __init__(self) -> None:
        self._by_mark: defaultdict[str, list[Dialogue]] = defaultdict(list)
        self._by_opening: dict[str, Dialogue] = {}
        self._by_response: dict[str, Dialogue] = {}

    def read(self, original: Original) -> tuple[AgentRequest, Dialogue]:
        try:
            request = AgentRequest(original, self._history(original))
        except (LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"This is no valid request of the {original.api} protocol ({error!r}).") from error
        opening = digest(request.opening.messages)
        dialogue = next(self._continued(request, opening), None) or Dialogue(opening, len(request.exchanges))
        dialogue.latest, self._by_opening[opening] = None, dialogue
        return request, dialogue

    def note_reply(self, dialogue: Dialogue, request: AgentRequest, reply: Reply, body: Json) -> None:
        dialogue.latest = mark_of(reply.text, reply.tool_calls)
        if dialogue not in (alike := self._by_mark[dialogue.latest]):
            alike.append(dialogue)
        if request.original.api == "responses" and request.original.body.get("store") is not False:
            dialogue.response = str(body.get("id")), [*request.items, *body["output"]]
            self._by_response[dialogue.response[0]] = dialogue

    def forget(self, owner: object) -> None:
        for mark, alike in [*self._by_mark.items()]:
            alike[:] = (each for each in alike if each.owner is not owner)
            if not alike:
                del self._by_mark[mark]
        for index in (self._by_opening, self._by_response):
            for key in [key for key, each in index.items() if each.owner is owner]:
                del index[key]

    def _history(self, original: Original) -> list[Json]:
        items = original.body[SERVING[original.api].HISTORY]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else [*items]
        if original.body.get("conversation") or original.body.get("background"):
            raise Refusal(f"{_KEPT_BY_THE_SERVER} `conversation` and `background`.")
        if not (previous := original.body.get("previous_response_id")):
            return items
        if not (dialogue := self._by_response.get(previous)) or dialogue.response[0] != previous:
            raise Refusal(f"{_KEPT_BY_THE_SERVER} a `previous_response_id` that is not the latest.")
        return dialogue.response[1] + items

    def _continued(self, request: AgentRequest, opening: str) -> Iterator[Dialogue]:
        """The conversations that it may go on with, the likeliest first."""
        if request.exchanges:
            mark = (last := request.exchanges[-1]).mark
            # Several may have had the same reply, and some servers give all calls the same id.
            alike = sorted(self._by_mark.get(mark, ()), key=lambda each: each.latest != mark)
            yield from (each for each in alike if each.opening == opening)
            if opening in self._by_opening:  # It has reworded our reply, as smolagents does.
                yield self._by_opening[opening]
            if last.calls or len(alike) == 1:  # Its opening changes, or is trimmed away.
                yield from (each for each in alike if each.latest == mark)
        elif len(messages := request.opening.messages) > 1:
            # It has left out a reply that it could not read, and added a complaint.
            earlier = self._by_opening.get(digest(messages[:-1]))
            yield from [earlier] if earlier else ()

"""Telling apart the conversations that reach the gateway. No protocol names them, so their content must."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tidegauge.controllers.contract import Exchange, Memory
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving import SERVING
from tidegauge.controllers.models.contract import Original
from tidegauge.controllers.outside.contract import Refusal
from tidegauge.controllers.outside.request import AgentRequest, Part, mark_of
from tidegauge.tasks.message import Opaque
from tidegauge.tasks.record import Reply
from tidegauge.tasks.seeds import digest

_KEPT_BY_THE_SERVER = "The gateway must see the whole conversation, so send it in each request, in place of"


class Bookmark(Struct, frozen=True):
    """What a conversation is known by in another process. It holds hashes, and none of its words."""

    task: str
    given: int
    aside: bool | None
    last_marks: tuple[str, ...]
    latest: str | None
    seen: tuple[str, int]
    length: int


@dataclass(eq=False)
class Dialogue:
    """One conversation of an agent with its model. A subagent, or a compacted history, is another."""

    given: int
    """The exchanges that its first request held already, such as worked examples."""
    task: str = ""
    owner: Any = None
    is_put_away: bool = False
    has_person: bool = False
    """Someone may be typing into it, as nobody can in a sweep."""
    aside: bool | None = None
    memory: Memory | None = None
    notes: dict[tuple[int, str], str] = field(default_factory=dict)
    """By the number and the mark of the exchange that each follows."""
    edits: dict[int, str] = field(default_factory=dict)
    """By the number of an exchange: a hash of how the history was edited when its reply was written."""
    reasoning: dict[str, Opaque] = field(default_factory=dict)
    """By a call's id: what the server wants back, and the agent's protocol cannot carry."""
    parts: Sequence[Part] = ()
    """Those of its last request, as it came and as it was sent, which the next will share."""
    marks: set[str] = field(default_factory=set)
    """Of all its replies."""
    last_marks: tuple[str, ...] = ()
    """Of its last two. An agent that never got the last goes on from the one before."""
    latest: str | None = None
    """The mark of its last reply, until a request has gone on from that."""
    seen: tuple[str, int] = ("", 0)
    """A hash of its last request's last words, and how many exchanges that held."""
    length: int = 0
    """Its exchanges so far. An agent that trims its own history sends only the last of them."""
    history: dict[int, Exchange] = field(default_factory=dict)
    """What its memory is given, by the number of the exchange."""
    response: tuple[str, list[Json]] = field(default_factory=lambda: ("", []))
    """The id of its last response, and the history that this stands for."""

    def bookmark(self) -> Bookmark:
        return Bookmark(
            self.task, self.given, self.aside, self.last_marks, self.latest, self.seen, self.length
        )


class Dialogues:
    def __init__(self) -> None:
        self._by_task: defaultdict[str, list[Dialogue]] = defaultdict(list)
        self._by_reply: dict[str, Dialogue] = {}
        """By a reply's mark, and by a response's id."""

    def read(self, original: Original) -> tuple[AgentRequest, Dialogue]:
        try:
            request = AgentRequest(original, self._history(original))
            words = digest(request.typed.messages[-1].content)
        except (LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"This is no valid request of the {original.api} protocol ({error!r}).") from error
        count, alike = len(request.exchanges), self._by_task[task := digest(_task(request))]
        mark = digest(request.exchanges[-1].mark) if count else ""
        if not (dialogue := self._continued(request, mark, words, alike)):
            alike.append(dialogue := Dialogue(given=count, task=task))
        elif dialogue.task != task:
            dialogue.task = task
            alike += [dialogue] * (dialogue not in alike)
        goes_on = bool(count) and (count > dialogue.seen[1] or dialogue.latest == mark)
        dialogue.length = max(count, dialogue.length + goes_on)
        self._unlist(dialogue.latest, dialogue)
        dialogue.latest, dialogue.seen, dialogue.is_put_away = None, (words, count), False
        return request, dialogue

    def note_reply(self, dialogue: Dialogue, request: AgentRequest, reply: Reply, body: Json) -> None:
        dialogue.latest = digest(mark_of(reply.text, reply.tool_calls))
        dialogue.marks.add(dialogue.latest)
        dialogue.last_marks = (*dialogue.last_marks[-1:], dialogue.latest)
        self._by_reply[dialogue.latest] = dialogue
        if request.original.api == "responses" and request.original.body.get("store") is not False:
            self._unlist(dialogue.response[0], dialogue)
            dialogue.response = str(body.get("id")), [*request.items, *body["output"]]
            self._by_reply[dialogue.response[0]] = dialogue

    def put_away(self, dialogue: Dialogue) -> None:
        """Free its texts. It is still known if it goes on."""
        self._unlist(dialogue.response[0], dialogue)
        dialogue.memory, dialogue.parts, dialogue.history, dialogue.response = None, (), {}, ("", [])
        dialogue.marks, dialogue.is_put_away = {*dialogue.last_marks}, True

    def restore(self, bookmark: Bookmark) -> Dialogue:
        dialogue = Dialogue(**asdict(bookmark))
        self._by_task[dialogue.task].append(dialogue)
        self._by_reply |= {dialogue.latest: dialogue} if dialogue.latest else {}
        self.put_away(dialogue)
        return dialogue

    def _unlist(self, key: str | None, dialogue: Dialogue) -> None:
        if key and self._by_reply.get(key) is dialogue:
            del self._by_reply[key]

    def _history(self, original: Original) -> list[Json]:
        items = original.body[SERVING[original.api].HISTORY]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else [*items]
        if original.body.get("conversation") or original.body.get("background"):
            raise Refusal(f"{_KEPT_BY_THE_SERVER} `conversation` and `background`.")
        if not (previous := original.body.get("previous_response_id")):
            return items
        if not (dialogue := self._by_reply.get(previous)) or dialogue.response[0] != previous:
            raise Refusal(f"{_KEPT_BY_THE_SERVER} a `previous_response_id` that is not the latest.")
        return dialogue.response[1] + items

    def _continued(
        self, request: AgentRequest, mark: str, words: str, alike: Sequence[Dialogue]
    ) -> Dialogue | None:
        """`alike` are those with the same task, which may even have had the same replies."""
        if not request.exchanges:
            # It may have left out a reply that it could not read, and added a complaint.
            earlier = self._by_task.get(digest(shorter), ()) if (shorter := _task(request)[:-1]) else ()
            return next((each for each in reversed(earlier) if each.latest and not each.is_put_away), None)
        messages, last, count = request.typed.messages, request.exchanges[-1], len(request.exchanges)
        before = digest("".join(each.content for each in messages[: -len(last.messages)][-1:]))

        def signs(each: Dialogue) -> tuple[bool, ...]:
            # Some agents reword our replies, as smolagents does, and are known by what came before.
            goes_on = each.seen == (before, count - 1)
            tries_again = each.latest is None and each.seen == (words, count)
            return each.latest == mark, goes_on, tries_again, mark in each.marks

        if (likeliest := max(reversed(alike), key=signs, default=None)) and any(signs(likeliest)):
            return likeliest
        # Its task is reworded from one request to the next, or has been trimmed away.
        other = self._by_reply.get(mark)
        return other if other and other.latest == mark and (last.calls or other.seen[0] == before) else None


def _task(request: AgentRequest) -> list[str]:
    """Not the system text, which may state the time or the steps that are left."""
    return [each.content for each in request.opening.messages if each.role == "user"]

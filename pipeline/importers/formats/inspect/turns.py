"""An Inspect sample's turns. They come from `events`, since agents edit and shorten `messages`."""

from typing import Any

from tidegauge.pipeline.importers.contract import Mark, Unreadable
from tidegauge.pipeline.importers.formats.inspect.calls import Call, Sample, ids_of
from tidegauge.pipeline.importers.parsing.chat import text_of
from tidegauge.pipeline.importers.parsing.fields import (
    Object,
    as_list,
    at,
    elapsed,
    listed,
    moment,
    objects,
    string,
)
from tidegauge.pipeline.importers.parsing.usage import charge
from tidegauge.tasks.conversation import actions
from tidegauge.tasks.conversation.actions import spoken
from tidegauge.tasks.conversation.move import Move
from tidegauge.tasks.conversation.reading import answer
from tidegauge.tasks.message import is_cut_off
from tidegauge.tasks.record import UNKNOWN_USAGE, Usage

_REMOVED = "<base64-data-removed>"


class Turns:
    def __init__(self, sample: Sample) -> None:
        self.moves: list[Move] = []
        self.replies = 0
        self.marks: set[Mark] = {"refused", "unreadable"}
        self.prompt: list[Object] = []
        """The messages before the first reply."""
        self.limit: str | None = None
        """The one that the agent met after its last reply."""
        self.has_pictures = True
        """False if they were left out of the log, which makes all screens look alike."""
        self.submitted = False
        """`react()` took the last call out of the conversation, as it does its submit tool's, of any name."""
        self.main = sample.main_calls()
        self._sample = sample
        self._waiting: list[tuple[Any, Move]] = []
        if self.main:
            self._follow_events()
        else:
            self._follow_messages()

    def _follow_events(self) -> None:
        sample, main = self._sample, set(self.main)
        self.marks.add("truncated")
        self.prompt = list(sample.prompt(self.main[0]))
        latest, bearer, unborne = self.main[0], None, []
        for call in sample.calls:
            if call in main:
                self._add_answer(sample.answer_in(call))
                latest, self.limit = call, "context" if call.stop_reason == "model_length" else None
            if call in main and call.reply and not self.limit:
                bearer = self._add_call(call, call.reply)
            else:
                unborne.append(call.usage)
            if bearer and unborne:
                bearer.usage, unborne = Usage.total([bearer.usage or UNKNOWN_USAGE, *unborne]), []
            for event, place in call.following:
                if event["event"] == "tool":
                    bearer = self._add_tool_event(event) or bearer
                elif not place.delegated and place.agent in (None, latest.place.agent):
                    self.limit = string(event.get("type"))
        last = next(
            (message for message in sample.messages[::-1] if message.get("role") == "assistant"), None
        )
        if ids_of(latest.reply) & ids_of(last):
            self._add_answer(sample.answer_in(None))
        if last and (calls := listed(at(latest.reply, "tool_calls"))) and not self._waiting:
            self.submitted = string(calls[-1].get("id")) not in sample.kept and sample.messages[-1] is last

    def _follow_messages(self) -> None:
        answer = self.prompt
        for position, message in enumerate(self._sample.messages, 1):
            if not string(message.get("role")):
                raise Unreadable(f"message {position} has no `role`")
            if message["role"] != "assistant":
                answer.append(message)
            elif message.get("source") != "input":  # Replies that came with the input are worked examples.
                self._add_answer(answer)
                self._add_reply(message)
                answer = []
        self._add_answer(answer)

    def _add_call(self, call: Call, reply: Object) -> Move:
        moves = self._add_reply(reply)
        given = call.event.get("agent_tool_call_ids")
        if isinstance(given, list) and len(given) == len(moves):
            self._waiting = list(zip(given, moves, strict=True))
        charge(moves, call.usage)
        moves[0].truncated = is_cut_off(call.stop_reason)
        for move in moves:
            move.started_at = moment(call.event.get("completed") or call.event.get("timestamp"))
        return moves[0]

    def _add_reply(self, reply: Object) -> list[Move]:
        said, self._waiting = self._sample.text(reply).strip(), []
        for made in objects(reply.get("tool_calls") or [], "tool_calls"):
            if not (name := string(made.get("function"))):
                raise Unreadable("a tool call has no name")
            move = actions.call(
                name, self._sample.resolved(made.get("arguments")), "" if self._waiting else said
            )
            if made.get("parse_error"):
                move.valid, move.unreadable, move.kind = False, True, None
            self._waiting.append((made.get("id"), move))
        self.replies += 1
        self._waiting = self._waiting or [(None, spoken(said))]
        self.moves += (moves := [move for _, move in self._waiting])
        return moves

    def _add_tool_event(self, event: Object) -> Move | None:
        if move := self._add_result(event.get("id"), event.get("result"), event.get("error")):
            move.valid &= not event.get("failed")
            move.started_at = moment(event.get("timestamp"))
            move.seconds = elapsed(move.started_at, moment(event.get("completed")))
        return move

    def _add_answer(self, messages: list[Object]) -> None:
        """A bridged agent runs its tools itself. Only its next request shows what they brought."""
        for message in messages:
            if message.get("role") == "tool":
                error = message.get("error") or message.get("tool_error")
                self._add_result(message.get("tool_call_id"), message.get("content"), error)
        if told := [message.get("content") for message in messages if message.get("role") == "user"]:
            parts = [part for each in told for part in as_list(each)]
            # An agent that acts in text is answered by the user, and so is one whose tools are emulated.
            if self._waiting:
                self._add_result(self._waiting[0][0], parts, None)

    def _add_result(self, call_id: Any, content: Any, error: Any) -> Move | None:
        ids = [awaited for awaited, _ in self._waiting]
        if call_id not in ids:
            return None
        _, move = self._waiting.pop(ids.index(call_id))
        content, error = self._sample.resolved([content, error])
        answer(move, string(at(error, "message")) or string(error) or text_of(content), bool(error))
        if at(error, "type") == "parsing":
            move.unreadable, move.kind = True, None
        for part in listed(as_list(content)):
            image = string(part.get("image")) or ""
            self.has_pictures &= image != _REMOVED
            move.screenshot = image if image.startswith("data:") else move.screenshot
        return move

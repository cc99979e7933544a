"""The turns of an agent that acts by itself: each tool call is one, and its result is in the next request."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tidegauge.controllers.contract import Decision, Origin, Scene
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.outside.contract import Host
from tidegauge.controllers.outside.dialogues import Dialogue, Dialogues
from tidegauge.controllers.outside.request import AgentRequest
from tidegauge.controllers.outside.session import Session
from tidegauge.controllers.thinking import without_thinking
from tidegauge.tasks.calls import arguments_of
from tidegauge.tasks.code.testing_output import mentions_tests
from tidegauge.tasks.message import Message, ToolCall
from tidegauge.tasks.performed import COMMENTS, Exit, Performed, edits_files, reports_failure
from tidegauge.tasks.record import Reply
from tidegauge.tasks.sandbox.files import Files

Snapshot = Callable[[], Awaitable[Files]]

_GIVES_UP = re.compile(r"(?im)^[\W_]{0,3}give_up\b[\W_]*(.*)")
_READERS = ("read", "grep", "glob", "ls", "list", "todowrite")


class Unanswered(NamedTuple):
    """A reply whose results have not come yet."""

    reply: Reply
    prompt_length: int
    offered_tools: bool


class OwnTools(Session):
    def __init__(
        self, scene: Scene, host: Host, dialogues: Dialogues, snapshot: Snapshot | None = None
    ) -> None:
        super().__init__(scene, host, dialogues)
        self._snapshot = snapshot
        self.unanswered: dict[Dialogue, Unanswered] = {}
        self._asking_with_tools = 0
        self._works_in_parallel = False

    async def exited(self, exit: Exit) -> None:
        self._over = True
        async with self._one_at_a_time:
            if self.unrecovered:
                return self.fail(self.unrecovered)
            replies = [each.reply for each in self.unanswered.values()] or [Reply("")]
            gave_up = _GIVES_UP.search(without_thinking(replies[-1].text))
            *earlier, last = [each for reply in replies for each in await self._decisions(reply, [])]
            assert last.performed
            exit = replace(exit, gave_up=gave_up[1].strip() if gave_up and not exit.status else None)
            action = last.action or f"(exited with status {exit.status})"
            return self._hand_over(
                [*earlier, replace(last, action=action, performed=replace(last.performed, exit=exit))]
            )

    def go_on_from(self, unanswered: dict[Dialogue, Unanswered], offers_tools: bool) -> None:
        self.unanswered, self._offers_tools = unanswered, offers_tools

    async def left(self, ending: BaseException) -> None:
        """An agent that something else launched is heard from no more. Its last replies stay unanswered."""
        self._over = True
        async with self._one_at_a_time:
            self.fail(self.unrecovered or ending)

    async def _answer_main(self, request: AgentRequest, dialogue: Dialogue) -> tuple[Reply, Json]:
        self._works_in_parallel |= request.offers_tools and self._asking_with_tools > 0
        self._asking_with_tools += request.offers_tools
        try:
            # One at a time, so that no call is paid for past the last turn.
            async with self._one_at_a_time:
                if not self._over and (decisions := await self._turns_ended_by(request, dialogue)):
                    self._hand_over(decisions)
                await self._caught_up()
                reply, body = await self._ask(request, dialogue)
                self.unanswered[dialogue] = Unanswered(
                    reply, len(request.typed.messages), request.offers_tools
                )
                return reply, body
        finally:
            self._asking_with_tools -= request.offers_tools

    async def _turns_ended_by(self, request: AgentRequest, dialogue: Dialogue) -> list[Decision]:
        """Where conversations do not run side by side, a new one is the agent's way of going on."""
        self._works_in_parallel |= (
            bool(dialogue.marks and self.unanswered) and dialogue not in self.unanswered
        )
        decisions = []
        for other, last in [*self.unanswered.items()]:
            if other is not dialogue and last.offered_tools and self._works_in_parallel:
                continue
            del self.unanswered[other]
            # Words alone, from an agent with tools that then starts afresh, were a title or a summary.
            if last.reply.tool_calls or other is dialogue or not (last.offered_tools or request.offers_tools):
                decisions += await self._decisions(last.reply, _results(last, request.typed.messages))
        return decisions

    async def _decisions(self, reply: Reply, results: Sequence[Message]) -> list[Decision]:
        return decisions_in(reply, results, await self._snapshot() if self._snapshot else None)


def decisions_in(reply: Reply, results: Sequence[Message] = (), files: Files | None = None) -> list[Decision]:
    said = without_thinking(reply.text).strip()
    actions = [Performed(action=spelled(call), kind=call.name) for call in reply.tool_calls]
    actions = actions or [Performed(action=said)]
    for place, result in enumerate(results):
        failed = result.is_error or reports_failure(result.content)
        actions[place] = replace(actions[place], result=result.content, failed=failed)
    if files is not None:
        # The workspace is seen only after all of a reply's calls, so its change goes to the likeliest.
        place = max(reversed(range(len(actions))), key=lambda place: _likelihood_of_editing(actions[place]))
        actions[place] = replace(actions[place], files=files)
    return [
        Decision(
            each.action or None,
            said,
            reply.text,
            truncated=reply.truncated and place == len(actions) - 1,
            origin=Origin(reply, place),
            performed=replace(each, failed=each.failed or not each.action),
        )
        for place, each in enumerate(actions)
    ]


def spelled(call: ToolCall) -> str:
    """So that identical calls compare equal."""
    if (arguments := arguments_of(call)) is None:
        return f"{call.name}({call.arguments})"
    if "command" in arguments or "cmd" in arguments:
        arguments = {name: value for name, value in arguments.items() if name not in COMMENTS}
    return f"{call.name}({json.dumps(arguments, sort_keys=True, ensure_ascii=False) if arguments else ''})"


def _results(last: Unanswered, messages: Sequence[Message]) -> list[Message]:
    """One for each call. An agent that keeps no real calls in its history tells the result in words."""
    by_call = {each.call_id: each for each in messages if each.role == "tool"}
    nothing = Message("tool", "")
    results = [by_call.get(call.id, nothing) for call in last.reply.tool_calls] or [nothing]
    if all(each is nothing for each in results):
        news = messages[last.prompt_length :] or messages[-1:]
        results[-1] = Message(
            "tool", "\n\n".join(each.content for each in news if each.role in ("user", "tool"))
        )
    return results


def _likelihood_of_editing(performed: Performed) -> tuple[bool, ...]:
    reads = performed.kind.lower() in _READERS
    return (
        edits_files(performed.kind) and not performed.failed,
        not reads,
        not mentions_tests(performed.action),
    )

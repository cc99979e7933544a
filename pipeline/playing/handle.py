"""An episode's doors to its models: they seed each call, and keep the record of it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from tidegauge.controllers.models.contract import ActionFormat, Request
from tidegauge.controllers.models.conversation import Conversation
from tidegauge.pipeline.planning.settings import Budget, ModelOptions
from tidegauge.pipeline.store.journal import Entry
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Call, Ending, Reply
from tidegauge.tasks.seeds import derive_seed
from tidegauge.tasks.transcript import Message, Transcript

# Budgets are checked between turns, so that a turn is played whole, unless it makes more calls than this.
CALLS_BETWEEN_CHECKS = 8
MOST_CALLS_IN_A_TURN = 500

Place = tuple[int, str, int]
"""A call's turn, its purpose, and how many calls of that turn had this purpose before."""


@dataclass
class Door:
    """How one role's requests are answered and priced."""

    answer: Callable[[Request, Place], Awaitable[Entry]]
    prices: ModelOptions
    action_format: ActionFormat


class OverBudget(BaseException):
    """Ends an episode in mid-turn. No `except Exception` in an agent's retry loop may swallow this."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


@dataclass
class _Asked:
    role: str
    purpose: str
    messages: Sequence[Message]
    entry: Entry | None = None


class Meter:
    """One episode's calls, over all roles, and the tokens and cost that its budget is held against."""

    def __init__(
        self, luck: int, budget: Budget, doors: dict[str, Door] | None = None, branch: str | None = None
    ) -> None:
        self.luck = luck
        self.own_luck = derive_seed(luck, branch) if branch else luck
        """The luck of the controller's side, which a fork draws afresh. The environment keeps its own."""
        self.budget = budget
        self.doors = doors or {}
        self.transcript = Transcript()
        self.tokens = 0
        self.cost = 0.0
        self._asked: list[_Asked] = []
        self._purposes: dict[str, int] = {}
        self._turn = 0
        self._began = 0.0

    def begin_turn(self, observation: str) -> None:
        self._turn += 1
        self._purposes = {}
        self._began = perf_counter()
        self.transcript.observed(observation)

    def end_turn(self) -> tuple[list[Call], float]:
        """The turn's calls, in the order in which they were made, and its seconds."""
        calls = [self._record(asked, asked.entry) for asked in self._asked if asked.entry]
        self._asked = [asked for asked in self._asked if not asked.entry]
        return calls, max(0.0, perf_counter() - self._began)

    def spent(self) -> Ending | None:
        if self.budget.max_tokens and self.tokens >= self.budget.max_tokens:
            return "max_tokens"
        if self.budget.max_cost and self.cost >= self.budget.max_cost:
            return "max_cost"
        return None

    def place(self, purpose: str) -> Place:
        """Taken when a call is made, so that calls made at once are sampled apart."""
        made = sum(self._purposes.values())
        if made >= CALLS_BETWEEN_CHECKS and (ending := self.spent()):
            raise OverBudget(ending)
        if made >= MOST_CALLS_IN_A_TURN:
            raise OverBudget("error")
        self._purposes[purpose] = self._purposes.get(purpose, 0) + 1
        return self._turn, purpose, self._purposes[purpose] - 1

    async def call(self, role: str, request: Request, place: Place) -> Reply:
        if (door := self.doors.get(role)) is None:
            raise UserError(f"The controller calls the {role}, so its class must set uses_{role} = True.")
        self._asked.append(asked := _Asked(role, place[1], request.messages))
        began = perf_counter()
        asked.entry = entry = await door.answer(request, place)
        # A turn is charged the time that the model took. Queues and outages are not the agent's doing,
        # and a reply from the journal takes as long as it first did.
        self._began += perf_counter() - began - entry.seconds
        self.tokens += sum(tokens := entry.tokens)
        self.cost += door.prices.cost(*tokens) or 0
        return entry.reply

    def _record(self, asked: _Asked, entry: Entry) -> Call:
        reply = entry.reply
        kept, added = self.transcript.exchanged(asked.messages, reply.text)
        return Call(
            key=entry.request,
            role=asked.role,
            purpose=asked.purpose,
            kept=kept,
            added=added,
            prompt_chars=entry.prompt_chars,
            reply=reply,
            cost_usd=self.doors[asked.role].prices.cost(reply.prompt_tokens, reply.completion_tokens),
        )


@dataclass
class Handle:
    """Implements `ModelHandle` for one role."""

    meter: Meter
    role: str

    def __post_init__(self) -> None:
        self._loop, self._home = asyncio.get_running_loop(), threading.current_thread()
        self._prompt = Conversation()

    @property
    def action_format(self) -> ActionFormat:
        door = self.meter.doors.get(self.role)
        return door.action_format if door else "text"

    @property
    def spent(self) -> tuple[int, float]:
        return self.meter.tokens, self.meter.cost

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        purpose: str = "act",
        tools: Sequence[Tool] = (),
        schema: dict[str, Any] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        place = self.meter.place(purpose)
        self._prompt = self._prompt.then(messages)
        request = Request(self._prompt, derive_seed(self.meter.own_luck, place), tools, schema, choices)
        return await self.meter.call(self.role, request, place)

    def ask_blocking(self, messages: Sequence[Message]) -> Reply:
        if threading.current_thread() is self._home:
            raise UserError("ask_blocking() would stop the event loop here. Use `await ask()`.")
        return asyncio.run_coroutine_threadsafe(self.ask(messages), self._loop).result()

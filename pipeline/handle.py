"""An episode's doors to its models: they seed each call, and keep the record of it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from tidegauge.controllers.models.contract import ActionFormat, Request
from tidegauge.pipeline.journal import Entry
from tidegauge.pipeline.settings import ModelOptions
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Call, Reply
from tidegauge.tasks.seeds import derive_seed
from tidegauge.tasks.transcript import Message, Transcript

Place = tuple[int, str, int]
"""A call's turn, its purpose, and how many calls of that turn had this purpose before."""


@dataclass
class Door:
    """How one role's requests are answered and priced."""

    answer: Callable[[Request, Place], Awaitable[Entry]]
    prices: ModelOptions
    action_format: ActionFormat


class Meter:
    """One episode's calls, over all roles. Its budgets are held against `tokens` and `cost`."""

    def __init__(self, luck: int, doors: dict[str, Door] | None = None, branch: str | None = None) -> None:
        self.luck = luck
        self.own_luck = derive_seed(luck, branch) if branch else luck
        """The luck of the controller's side, which a fork draws afresh. The environment keeps its own."""
        self.doors = doors or {}
        self.transcript = Transcript()
        self.calls: list[Call] = []
        self.tokens = 0
        self.cost = 0.0
        self._turn = 0
        self._began = 0.0

    def begin_turn(self, observation: str) -> None:
        self._turn += 1
        self._began = perf_counter()
        self.transcript.observed(observation)

    def end_turn(self) -> tuple[list[Call], float]:
        """The turn's calls, and its seconds."""
        calls, self.calls = self.calls, []
        return calls, max(0.0, perf_counter() - self._began)

    def place(self, purpose: str) -> Place:
        return self._turn, purpose, sum(call.purpose == purpose for call in self.calls)

    async def call(self, role: str, request: Request, place: Place) -> Reply:
        if (door := self.doors.get(role)) is None:
            raise UserError(f"The controller calls the {role}, so its class must set uses_{role} = True.")
        asked = perf_counter()
        entry = await door.answer(request, place)
        # A turn is charged the time that the model took. Queues and outages are not the agent's doing,
        # and a reply from the journal takes as long as it first did.
        self._began += perf_counter() - asked - entry.seconds

        reply = entry.reply
        kept, added = self.transcript.exchanged(request.messages, reply.text)
        self.calls.append(
            Call(
                key=entry.request,
                role=role,
                purpose=place[1],
                kept=kept,
                added=added,
                prompt_chars=entry.prompt_chars,
                reply=reply,
                cost_usd=door.prices.cost(reply.prompt_tokens, reply.completion_tokens),
            )
        )
        self.tokens += sum(entry.tokens)
        self.cost += door.prices.cost(*entry.tokens) or 0
        return reply


@dataclass
class Handle:
    """Implements `ModelHandle` for one role."""

    meter: Meter
    role: str

    def __post_init__(self) -> None:
        self._loop, self._home = asyncio.get_running_loop(), threading.current_thread()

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
        request = Request(messages, derive_seed(self.meter.own_luck, place), tools, schema, choices)
        return await self.meter.call(self.role, request, place)

    def ask_blocking(self, messages: Sequence[Message]) -> Reply:
        if threading.current_thread() is self._home:
            raise UserError("ask_blocking() would stop the event loop here. Use `await ask()`.")
        return asyncio.run_coroutine_threadsafe(self.ask(messages), self._loop).result()

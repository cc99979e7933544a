"""One episode's door to its model: seeds each call, and keeps the record of it."""

from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import Any

from tidegauge.controllers.models.contract import ActionFormat, Request, Tool
from tidegauge.pipeline.journal import Entry
from tidegauge.pipeline.settings import ModelOptions
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Call, Reply
from tidegauge.tasks.seeds import derive_seed
from tidegauge.tasks.transcript import Message, Transcript

Answer = Callable[[Request, tuple[int, str, int]], Awaitable[Entry]]
"""Answers a request, given its place: the turn, the purpose, and the calls for that purpose so far."""


class Handle:
    """Implements `ModelHandle`. `tokens` and `cost` are what the episode's budgets are held against."""

    def __init__(
        self,
        luck: int,
        action_format: ActionFormat = "text",
        answer: Answer | None = None,
        prices: ModelOptions | None = None,
    ) -> None:
        self.action_format = action_format
        self.transcript = Transcript()
        self.calls: list[Call] = []
        self.tokens = 0
        self.cost = 0.0
        self._luck = luck
        self._answer = answer
        self._prices = prices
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

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        purpose: str = "act",
        tools: Sequence[Tool] = (),
        schema: dict[str, Any] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        if self._answer is None or self._prices is None:
            raise UserError("A controller that sets uses_model = False cannot call the model.")
        place = self._turn, purpose, sum(call.purpose == purpose for call in self.calls)
        asked = perf_counter()
        entry = await self._answer(
            Request(messages, derive_seed(self._luck, place), tools, schema, choices), place
        )
        # A turn is charged the time that the model took. Queues and outages are not the agent's doing,
        # and a reply from the journal takes as long as it first did.
        self._began += perf_counter() - asked - entry.seconds

        reply = entry.reply
        kept, added = self.transcript.exchanged(messages, reply.text)
        self.calls.append(
            Call(
                key=entry.key,
                purpose=purpose,
                kept=kept,
                added=added,
                prompt_chars=entry.prompt_chars,
                reply=reply,
                cost_usd=self._prices.cost(reply.prompt_tokens, reply.completion_tokens),
            )
        )
        self.tokens += sum(entry.tokens)
        self.cost += self._prices.cost(*entry.tokens) or 0
        return reply

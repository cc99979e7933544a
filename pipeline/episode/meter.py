"""One episode's calls over all roles: their record, and what they take from its budget."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

from tidegauge.pipeline.spec.settings import Budget, ModelOptions
from tidegauge.pipeline.store.journal import Entry
from tidegauge.tasks.record import Call, Ending
from tidegauge.tasks.transcript import Message, Transcript

# Budgets are checked between turns, so that a turn is played whole, unless it makes more calls than this.
CALLS_BETWEEN_CHECKS = 8
MOST_CALLS_IN_A_TURN = 500


class OverBudget(BaseException):
    """Ends an episode in mid-turn. No `except Exception` in an agent's retry loop may swallow this."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


@dataclass
class OpenCall:
    role: str
    position: tuple[int, str, int]
    """Its turn, its purpose, and how many calls of that turn had this purpose before."""
    messages: Sequence[Message]
    began: float
    entry: Entry | None = None
    cost_usd: float | None = None


class Meter:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.transcript = Transcript()
        self.tokens = 0
        self.cost = 0.0
        self._calls: list[OpenCall] = []
        self._purposes: Counter[str] = Counter()
        self._turn = 0
        self._began = 0.0
        self._asking = 0
        self._activity = 0

    @property
    def activity(self) -> int | None:
        """A count that rises whenever the episode moves on. None while it waits for a model."""
        return None if self._asking else self._activity

    def note_activity(self) -> None:
        self._activity += 1

    @contextmanager
    def asking(self) -> Iterator[None]:
        self._asking += 1
        try:
            yield
        finally:
            self._asking -= 1
            self.note_activity()

    def begin_turn(self, observation: str) -> None:
        self.note_activity()
        self._turn += 1
        self._purposes.clear()
        self._began = perf_counter()
        self.transcript.observed(observation)

    def begin_call(self, role: str, purpose: str, messages: Sequence[Message]) -> OpenCall:
        """A call gets its position as it is made, so that calls made at once are sampled apart."""
        made = self._purposes.total()
        if made >= CALLS_BETWEEN_CHECKS and (ending := self.spent()):
            raise OverBudget(ending)
        if made >= MOST_CALLS_IN_A_TURN:
            raise OverBudget("error")
        self._calls.append(
            OpenCall(role, (self._turn, purpose, self._purposes[purpose]), messages, perf_counter())
        )
        self._purposes[purpose] += 1
        return self._calls[-1]

    def end_call(self, call: OpenCall, entry: Entry, prices: ModelOptions) -> None:
        call.entry, call.cost_usd = (
            entry,
            prices.cost(entry.reply.prompt_tokens, entry.reply.completion_tokens),
        )
        # A turn is charged the time that the model took. Queues and outages are not the agent's doing,
        # and a reply from the journal takes as long as it first did.
        self._began += perf_counter() - call.began - entry.seconds
        self.tokens += sum(tokens := entry.tokens)
        self.cost += prices.cost(*tokens) or 0

    def end_turn(self) -> tuple[list[Call], float]:
        """The turn's calls, in the order in which they were made, and its seconds."""
        answered = [self._record(call, call.entry) for call in self._calls if call.entry]
        self._calls = [call for call in self._calls if not call.entry]
        return answered, max(0.0, perf_counter() - self._began)

    def spent(self) -> Ending | None:
        if self.budget.max_tokens and self.tokens >= self.budget.max_tokens:
            return "max_tokens"
        if self.budget.max_cost and self.cost >= self.budget.max_cost:
            return "max_cost"
        return None

    def _record(self, call: OpenCall, entry: Entry) -> Call:
        kept, added = self.transcript.exchanged(call.messages, entry.reply.text)
        return Call(
            key=entry.request,
            role=call.role,
            purpose=call.position[1],
            kept=kept,
            added=added,
            prompt_chars=entry.prompt_chars,
            reply=entry.reply,
            cost_usd=call.cost_usd,
        )

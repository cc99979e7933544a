"""Getting a reply out of a model that may fail: the only layer that retries."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from tidegauge.controllers.models.contract import (
    Model,
    ModelFailure,
    ModelUnusable,
    Request,
    TransientFailure,
)
from tidegauge.pipeline.playing.gate import Gate
from tidegauge.pipeline.playing.guests import completer
from tidegauge.tasks.awaiting import awaited
from tidegauge.tasks.record import Reply

# A server that has never replied is more likely misconfigured than briefly down.
FIRST_REPLY_SECONDS = 8
# A request that fails this often while others succeed is at fault itself.
MOST_LONE_FAILURES = 10
# When this many requests in a row have been given up, so is the server.
MOST_GIVEN_UP = 3
# So is one that has refused this many, and answered none.
MOST_REFUSED = 20

_backoff = wait_random_exponential(multiplier=0.1, max=30)


class Caller:
    """One worker's line to one model. Once `stopped` is set, no request leaves.

    `proof` is a file by which workers tell each other that the model has replied in this launch.
    """

    def __init__(
        self, model: Model, gate: Gate, max_outage: float, before_sending: Callable[[], None], proof: Path
    ) -> None:
        self.model = model
        self.stopped: ModelFailure | None = None
        self._complete = completer(model)
        self._failing_with: str | None = None
        self._born = monotonic()
        self._proof = proof
        self._refused = 0
        self._gate = gate
        self._max_outage = max_outage
        self._before_sending = before_sending
        self._replies = 0
        self._given_up: set[int] = set()
        self._down_since: float | None = None

    async def call(self, request: Request) -> tuple[Reply, float]:
        """The reply, and the seconds that the successful attempt took."""
        try:
            return await self._attempt(request)
        except TransientFailure as failure:
            # Entered only now: tenacity around every call costs a third of a turn's CPU.
            return await self._retry(request, failure)

    async def _attempt(self, request: Request) -> tuple[Reply, float]:
        async with self._gate:
            if self.stopped:
                raise ModelFailure(str(self.stopped))
            self._before_sending()
            began = monotonic()
            try:
                reply = await awaited(self._complete(request))
            except TransientFailure as failure:
                self._gate.narrow()
                self._down_since = self._down_since or monotonic()
                self._failing_with = str(failure)
                raise
            except ModelUnusable as failure:
                self.stopped = failure
                raise
            except ModelFailure as failure:
                self._refused += 1
                if self._refused >= MOST_REFUSED and not self._has_replied():
                    self.stopped = failure
                raise
            self._note_reply()
            return reply, monotonic() - began

    def trouble(self) -> str | None:
        """What the user should know about the model at this moment."""
        if self._failing_with:
            return f"Retrying. {self._failing_with}"
        address = getattr(self.model, "address", None)
        if (
            address
            and self._gate.busy
            and not self._replies
            and monotonic() - self._born > FIRST_REPLY_SECONDS
        ):
            return f"No reply yet from {address}. Waiting for up to model.timeout."
        return None

    def _note_reply(self) -> None:
        if not self._replies:
            with suppress(OSError):
                self._proof.touch()
        self._replies += 1
        self._gate.widen()
        self._given_up.clear()
        self._down_since = self._failing_with = None

    def _has_replied(self) -> bool:
        return bool(self._replies) or self._proof.exists()

    async def _retry(self, request: Request, failure: TransientFailure) -> tuple[Reply, float]:
        replies_seen, lone_failures = self._replies, 0

        def pause(state: RetryCallState) -> float:
            return (failure.retry_after or 0) + min(_backoff(state), max(0, self._patience_left(failure)))

        def hopeless(state: RetryCallState) -> bool:
            nonlocal replies_seen, lone_failures
            lone_failures += self._replies > replies_seen and not failure.throttled
            replies_seen = self._replies
            if failure.retry_after and failure.retry_after > self._patience_left(failure):
                return True
            out_of_time = state.attempt_number > 1 and self._patience_left(failure) <= 0
            return out_of_time or lone_failures >= MOST_LONE_FAILURES

        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(TransientFailure),
            wait=pause,
            stop=hopeless,
            retry_error_callback=lambda _: None,
        ):
            with attempt:
                try:
                    if attempt.retry_state.attempt_number == 1:
                        raise failure
                    return await self._attempt(request)
                except TransientFailure as latest:
                    failure = latest
                    raise
        # By seed, since the runs that share a turn of a task would each give it up.
        self._given_up.add(request.seed)
        limit = f"max_outage is {self._max_outage:g} s" if self._has_replied() else "it has never replied"
        given_up = ModelFailure(f"{failure} Retrying did not help ({limit}).")
        if len(self._given_up) >= MOST_GIVEN_UP:
            self.stopped = self.stopped or given_up
        raise given_up

    def _patience_left(self, failure: TransientFailure) -> float:
        alive = self._has_replied() or failure.throttled
        patience = self._max_outage if alive else min(self._max_outage, FIRST_REPLY_SECONDS)
        return patience - (monotonic() - self._down_since if self._down_since else 0)

"""Sending a request to a model that may fail. Nothing else retries."""

import asyncio
import random
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from time import monotonic

import msgspec

from tidegauge.controllers.models.contract import (
    HasAddress,
    Model,
    ModelFailure,
    ModelUnusable,
    Request,
    TransientFailure,
)
from tidegauge.pipeline.episode.limit import ConcurrencyLimit
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.blocking import BlockingThread
from tidegauge.tasks.record import Reply

# A server that has never replied is more likely misconfigured than briefly down.
FIRST_REPLY_SECONDS = 8
# A request that fails this often while others succeed is at fault itself.
MOST_LONE_FAILURES = 10
# When this many requests in a row have been given up, so is the server.
MOST_GIVEN_UP = 3
# So is one that has refused this many, and answered none.
MOST_REFUSED = 20
LONGEST_PAUSE = 30


class RetryPolicy:
    """One worker's requests to one model. Once `stopped` is set, none leaves.

    `replied` is a file by which workers tell each other that the model has replied in this launch.
    """

    def __init__(
        self,
        model: Model,
        limit: ConcurrencyLimit,
        max_outage: float,
        before_sending: Callable[[], None],
        replied: Path,
    ) -> None:
        self.model = model
        self.stopped: ModelFailure | None = None
        self._limit = limit
        self._max_outage = max_outage
        self._before_sending = before_sending
        self._replied = replied
        self._began = monotonic()
        self._replies = self._refused = 0
        self._given_up: set[int] = set()
        self._down_since: float | None = None
        self._failing_with: str | None = None

    async def send(self, request: Request) -> tuple[Reply, float]:
        """The reply, and the seconds that the successful attempt took."""
        replies_seen, lone_failures = None, 0
        for attempt in count():
            try:
                return await self._attempt(request)
            except TransientFailure as failure:
                lone_failures += replies_seen not in (None, self._replies) and not failure.throttled
                replies_seen, patience = self._replies, self._patience_left(failure)
                wait = failure.retry_after or 0
                if ((attempt or wait) and wait >= patience) or lone_failures >= MOST_LONE_FAILURES:
                    raise self._give_up(request, failure) from None
            backoff = random.uniform(0, min(0.1 * 2 ** min(attempt, 16), LONGEST_PAUSE))
            await asyncio.sleep(wait + min(backoff, max(0, patience)))
        raise AssertionError

    def trouble(self) -> str | None:
        """What the user should know about the model at this moment."""
        if self._failing_with:
            return f"Retrying. {self._failing_with}"
        silent = self._limit.busy and not self._replies and monotonic() - self._began > FIRST_REPLY_SECONDS
        if silent and offers(self.model, HasAddress):
            return f"No reply yet from {self.model.address}. Waiting for up to model.timeout."
        return None

    async def _attempt(self, request: Request) -> tuple[Reply, float]:
        async with self._limit:
            if self.stopped:
                raise ModelFailure(str(self.stopped))
            self._before_sending()
            began = monotonic()
            try:
                with closing(BlockingThread()) as thread:
                    reply: object = await thread.call(self.model.complete, request)
            except ModelFailure as failure:
                self._note_failure(failure)
                raise
            self._note_reply()
            return _storable(reply), monotonic() - began

    def _note_reply(self) -> None:
        if not self._replies:
            with suppress(OSError):
                self._replied.touch()
        self._replies += 1
        self._limit.widen()
        self._given_up.clear()
        self._down_since = self._failing_with = None

    def _note_failure(self, failure: ModelFailure) -> None:
        if isinstance(failure, TransientFailure):
            self._limit.narrow()
            self._down_since, self._failing_with = self._down_since or monotonic(), str(failure)
            return
        self._refused += 1
        if isinstance(failure, ModelUnusable) or (self._refused >= MOST_REFUSED and not self._has_replied()):
            self.stopped = failure

    def _give_up(self, request: Request, failure: TransientFailure) -> ModelFailure:
        # By seed, since the runs that share a turn of a task would each give it up.
        self._given_up.add(request.seed)
        limit = f"max_outage is {self._max_outage:g} s" if self._has_replied() else "it has never replied"
        given_up = ModelFailure(f"{failure} Retrying did not help ({limit}).")
        if len(self._given_up) >= MOST_GIVEN_UP:
            self.stopped = self.stopped or given_up
        return given_up

    def _has_replied(self) -> bool:
        return bool(self._replies) or self._replied.exists()

    def _patience_left(self, failure: TransientFailure) -> float:
        alive = self._has_replied() or failure.throttled
        patience = self._max_outage if alive else min(self._max_outage, FIRST_REPLY_SECONDS)
        return patience - (monotonic() - self._down_since if self._down_since else 0)


def _storable(reply: object) -> Reply:
    """A journal line that could not be read back would be paid for again at each launch."""
    return msgspec.json.decode(
        msgspec.json.encode(Reply(reply) if isinstance(reply, str) else reply), type=Reply
    )

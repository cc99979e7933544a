"""Pacing the turns that follow a burst of replies."""

import asyncio
from collections import deque

TURNS_IN_A_ROUND = 8


class Turnstile:
    """Lets a few episodes go on in each round of the event loop.

    If all went on in one round, the first one's next request would wait for the last one's turn, and the
    server would stand idle meanwhile.
    """

    def __init__(self) -> None:
        self._entered = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> None:
        if self._entered < TURNS_IN_A_ROUND:
            self._count()
        else:
            self._waiting.append(admitted := asyncio.get_running_loop().create_future())
            await admitted

    def _count(self) -> None:
        if not self._entered:
            asyncio.get_running_loop().call_soon(self._next_round)
        self._entered += 1

    def _next_round(self) -> None:
        self._entered = 0
        while self._waiting and self._entered < TURNS_IN_A_ROUND:
            if not (admitted := self._waiting.popleft()).cancelled():
                self._count()
                admitted.set_result(None)

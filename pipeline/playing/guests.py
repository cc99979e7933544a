"""The user's own parts: their sync code is kept off the event loop, and what they return is checked."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeVar, cast

import msgspec

from tidegauge.controllers.models.contract import Model, Request
from tidegauge.tasks.awaiting import Sideline, awaited
from tidegauge.tasks.checking import checked
from tidegauge.tasks.record import Reply

T = TypeVar("T")

_STEPS = ("reset", "step", "judge")
_MAY_BLOCK = (*_STEPS, "expert_action", "close", "decide", "end", "recall", "advise", "review")


def is_guest(part: object) -> bool:
    return not type(part).__module__.startswith("tidegauge.") or getattr(part, "blocking", False)


def hosted(part: T, thread: Sideline) -> T:
    return cast(T, _Guest(part, thread)) if is_guest(part) else part


class _Guest:
    """Stands in for an environment, a controller or a memory."""

    def __init__(self, part: object, thread: Sideline) -> None:
        self._part = part
        self._thread = thread

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._part, name)
        return partial(self._call, name, attribute) if name in _MAY_BLOCK else attribute

    async def _call(self, name: str, method: Callable[..., Any], *arguments: object) -> object:
        if getattr(self._part, "blocking", True):
            result = await self._thread.call(method, *arguments)
        else:
            result = await awaited(method(*arguments))
        return checked(result) if name in _STEPS else result


def completer(model: Model) -> Callable[[Request], Reply | Awaitable[Reply]]:
    return partial(_complete_as_guest, model) if is_guest(model) else model.complete


async def _complete_as_guest(model: Model, request: Request) -> Reply:
    with closing(Sideline()) as thread:
        reply: object = await thread.call(model.complete, request)
    # A journal line that cannot be read back would be paid for again at each launch.
    return msgspec.json.decode(
        msgspec.json.encode(Reply(reply) if isinstance(reply, str) else reply), type=Reply
    )

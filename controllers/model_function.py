"""A model as a plain function, which is how an agent function and an environment are handed one."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from msgspec.structs import replace

from tidegauge.controllers.history import as_message
from tidegauge.controllers.models.codecs.chat import read_message
from tidegauge.controllers.models.codecs.fields import tool_of
from tidegauge.tasks.calls import identified
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.functions import typed
from tidegauge.tasks.message import Message
from tidegauge.tasks.record import Reply

P = ParamSpec("P")
T = TypeVar("T")

Prompt = str | Sequence[Mapping[str, Any] | Message | Reply]
AnyTool = Tool | Mapping[str, Any] | Callable[..., Any]
Ask = Callable[[Sequence[Message], Sequence[Tool]], Awaitable[Reply]]


class FromAnyThread(Generic[P, T]):
    """An async function that async code awaits. In sync code, which has a thread of its own, it blocks."""

    def __init__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> None:
        self._function = function
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> Any:
        running = self._function(*arguments, **keywords)
        if threading.current_thread() is self._loop_thread:
            return running
        return asyncio.run_coroutine_threadsafe(running, self._loop).result()


def model_function(ask: Ask) -> Callable[..., Any]:
    ids: set[str] = set()

    async def model(prompt: Prompt, tools: Sequence[AnyTool] | None = None) -> str | Reply:
        """The reply's text or, where tools are offered, the whole reply."""
        messages = [Message("user", prompt)] if isinstance(prompt, str) else [*map(_message, prompt)]
        reply = await ask(messages, [*map(_tool, tools or ())] or ())
        if tools is None:
            return reply.text
        return replace(reply, tool_calls=tuple(identified(call, ids) for call in reply.tool_calls))

    return FromAnyThread(model)


def _message(given: Mapping[str, Any] | Message | Reply) -> Message:
    if isinstance(given, Reply):
        return as_message(given)
    return given if isinstance(given, Message) else read_message(dict(given))


def _tool(given: AnyTool) -> Tool:
    """A mapping is a tool as one of the three protocols writes it."""
    if isinstance(given, Mapping):
        return tool_of(
            given.get("function", given), "input_schema" if "input_schema" in given else "parameters"
        )
    return given if isinstance(given, Tool) else typed(given).tool

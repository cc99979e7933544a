"""An environment made of a user's functions: an object with `tools`, and with no `step` of its own."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any, cast

from msgspec.structs import replace
from pydantic_core import to_json, to_jsonable_python

from tidegauge.tasks.abilities import offers
from tidegauge.tasks.blocking import BlockingThread
from tidegauge.tasks.calls import as_action, json_object, name_and_arguments, with_declarations
from tidegauge.tasks.contract import ContractError, Environment, Refused, Step, Tool
from tidegauge.tasks.functions import typed
from tidegauge.tasks.optional import DescribesTools, HasTools, TakesMessages
from tidegauge.tasks.seeds import digest

RESPOND = "respond"
_MESSAGE = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}


def playable(built: object, thread: BlockingThread) -> Environment:
    """What a task set has built, as an environment."""
    made_of_tools = offers(built, HasTools) and not hasattr(built, "step")
    return cast(Environment, ToolEnvironment(built, thread) if made_of_tools else built)


class ToolEnvironment(HasTools, DescribesTools, TakesMessages):
    """Turns calls into steps. Every other member is the user's object's."""

    def __init__(self, world: Any, thread: BlockingThread) -> None:
        self._world, self._thread = world, thread
        self._converses = hasattr(world, RESPOND)
        self._reported: dict[str, float] = {}
        names = [typed(each).tool.name for each in world.tools]
        for name in names:
            if (
                names.count(name) > 1
                or name in ("finish", "give_up")
                or (name == RESPOND and self._converses)
            ):
                raise ContractError(f"The name {name} is taken. Give that tool another.")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)

    def __dir__(self) -> list[str]:
        return dir(self._world)

    @property
    def tools(self) -> Sequence[Tool]:
        respond = [Tool(RESPOND, "Say something to the user.", _MESSAGE)] * self._converses
        return with_declarations([*(typed(each).tool for each in self._world.tools), *respond])

    @property
    def tool_guide(self) -> str:
        lines = [
            "Your actions are JSON objects. Each names a tool as its `type`, beside the tool's arguments:"
        ]
        for tool in self.tools:
            example = as_action(tool.name, dict.fromkeys(tool.parameters["properties"], "..."))
            schema = f"Arguments: {json.dumps(tool.parameters)}" * bool(tool.parameters["properties"])
            lines += filter(None, [f"\n{example}", tool.description, schema])
        return "\n".join(lines)

    def message_action(self, text: str) -> str | None:
        return as_action(RESPOND, {"message": text}) if self._converses and text else None

    async def reset(self, seed: int) -> Step:
        opening = await self._thread.call(self._world.reset, seed) if hasattr(self._world, "reset") else None
        self._require_a_verdict()
        step = await self._thread.call(self._step_for, "Begin." if opening is None else opening)
        return step if isinstance(opening, Step) else replace(step, observation=step.feedback, feedback="")

    async def step(self, action: str) -> Step:
        call = json_object(action)
        name, arguments = (
            name_and_arguments(call) if call and "type" in call else (RESPOND, {"message": action})
        )
        arguments = dict(sorted(_whole_numbers(arguments).items()))
        try:
            result = await self._thread.call(self._bound(name, arguments))
        except Refused as refusal:
            step = replace(await self._thread.call(self._step_for, str(refusal)), valid=False)
        else:
            user_left = result is None and name == RESPOND and self._converses
            step = await self._thread.call(self._step_for, "The user has left." if user_left else result)
            step = replace(step, ends=step.ends or user_left)
        kind = name if any(tool.name == name for tool in self.tools) else None
        spelt = as_action(name, arguments) if kind or call else None
        return replace(step, action=step.action or spelt, kind=step.kind or kind)

    def _require_a_verdict(self) -> None:
        """Without one, every episode would count as the agent's failure."""
        returns = (str(signature(each).return_annotation) for each in self._world.tools)
        if not (self._has("solved") or self._has("judge") or any("Step" in each for each in returns)):
            raise ContractError(
                f"Nothing says when {type(self._world).__name__} is solved. Give it a `solved` member, "
                "or a tool that is annotated to return a Step."
            )

    def _has(self, name: str) -> bool:
        """A property is not read here, since an `AttributeError` inside it would pass for its absence."""
        return hasattr(type(self._world), name) or hasattr(self._world, name)

    def _bound(self, name: object, arguments: Mapping[str, Any]) -> Callable[[], Any]:
        if name == RESPOND and self._converses:
            if not (isinstance(message := arguments.get("message"), str) and message.strip()):
                raise Refused(f"{RESPOND} needs a text as its `message`.")
            return partial(self._world.respond, message)
        for function in self._world.tools:
            if typed(function).tool.name == name:
                return partial(function, **typed(function).validated(arguments))
        problem = "That is no tool call" if name == RESPOND else f"There is no tool {str(name)[:80]!r}"
        raise Refused(f"{problem}. The tools are: {', '.join(tool.name for tool in self.tools)}.")

    def _step_for(self, result: object) -> Step:
        """It runs where the tools do, since the members that it reads may use their connections."""
        if not isinstance(result, Step):
            image = result if isinstance(result, bytes) else None
            text, solved = "" if image else _as_text(result), bool(self._member("solved", False))
            result = Step(
                observation="",
                feedback=text,
                image=image,
                # With the result in it, looking up one thing and then another is no standstill.
                state=digest(to_jsonable_python(_ordered(self._member("state", None))), text, image),
                progress=1.0 if solved else self._member("progress", 0.0),
                solved=solved,
                lost=not solved and bool(self._member("lost", False)),
            )
        totals, before = dict(self._member("metrics", {})), self._reported
        self._reported = totals
        rises = {
            name: total - before.get(name, 0) for name, total in totals.items() if total != before.get(name)
        }
        return replace(result, metrics=rises | dict(result.metrics))

    def _member(self, name: str, default: object) -> Any:
        """An attribute, a property or a method."""
        if not self._has(name):
            return default
        value = getattr(self._world, name)
        if not callable(value):
            return value
        return default if value in self._world.tools else value()


def _as_text(result: object) -> str:
    if result is None:
        return "Done."
    return result if isinstance(result, str) else to_json(_ordered(result), fallback=str).decode()


def _ordered(value: Any) -> Any:
    """A set of texts comes out in another order in each process, and a replay would then differ."""
    if isinstance(value, set | frozenset):
        return sorted(map(_ordered, value), key=repr)
    if isinstance(value, dict):
        return {key: _ordered(each) for key, each in value.items()}
    return [*map(_ordered, value)] if type(value) in (list, tuple) else value


def _whole_numbers(value: Any) -> Any:
    """To JSON 3.0 is an integer, and Gemini writes integers so."""
    return json.loads(
        json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n
    )

"""Holding an environment to its contract."""

import asyncio
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, closing
from functools import partial
from random import Random
from typing import Any

import msgspec
from msgspec import structs

from tidegauge.tasks.common.abilities import Closes, near_misses, offers
from tidegauge.tasks.common.blocking import BlockingThread, run_to_end
from tidegauge.tasks.contract import ContractError, Environment, Step, Task, TaskSet, checked, roles_of
from tidegauge.tasks.custom.tool_environment import playable
from tidegauge.tasks.optional import OF_ENVIRONMENTS, OF_TASK_SETS, HasExpert, legal_actions
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.referee import declaration

_NONSENSE = "xyzzy plugh"


def check_environment(
    task_set: TaskSet,
    *,
    tasks: int = 3,
    turns: int = 20,
    actions: Sequence[str] = (),
    models: Mapping[str, Callable[[Any], str]] | None = None,
) -> None:
    """Play the first `tasks` tasks twice over, and raise `ContractError` at the first thing that is wrong.

    The two plays are interleaved, as episodes are in a sweep, so state shared between them shows. Actions
    come from `actions`, from what the environment offers, and from nonsense, which it must survive.
    A member whose name is close to that of an optional one gets a warning, since it may be meant.
    `models` are functions from a prompt to a text, which stand in for the environment's roles.
    """
    if not (hasattr(task_set, "tasks") and hasattr(task_set, "environment")):
        raise ContractError("Give the task set: an object with tasks() and environment(task).")
    listed = list(task_set.tasks())
    try:
        stored = msgspec.json.decode(msgspec.json.encode(listed), type=list[Task])
    except (TypeError, msgspec.ValidationError) as error:
        raise ContractError(f"Tasks should have string ids and plain JSON data: {error}.") from error
    if not listed or len({task.id for task in listed}) < len(listed):
        raise ContractError("tasks() should give at least one task, and each an id of its own.")
    if listed != list(task_set.tasks()):
        raise ContractError("tasks() gave other tasks the second time. Seed it.")
    misses = [*near_misses(task_set, OF_TASK_SETS)]
    roles = {role: partial(_stand_in, (models or {}).get(role)) for role in roles_of(task_set)}
    for seed, task in enumerate(stored[:tasks]):
        try:
            misses += run_to_end(
                _play_twice(partial(task_set.environment, task, **roles), seed, turns, actions)
            )
        except ContractError as error:
            raise ContractError(f"Task {task.id}: {error}") from error
    for miss in dict.fromkeys(misses):
        warnings.warn(miss, stacklevel=2)


async def _play_twice(build: Callable[[], object], seed: int, turns: int, given: Sequence[str]) -> list[str]:
    """Returns the near misses among the environment's names."""
    async with AsyncExitStack() as stack:
        thread = stack.enter_context(closing(BlockingThread()))
        built = [await thread.call(build), await thread.call(build)]
        if built[0] is built[1]:
            raise ContractError("environment() should build a new object each time.")
        pair = [playable(each, thread) for each in built]
        for each in pair:
            stack.push_async_callback(_close, each, thread)
        step = _same([checked(await thread.call(each.reset, seed)) for each in pair], "reset()")
        for name in ("rules", "goal"):
            first, second = (getattr(each, name, None) for each in pair)
            if not isinstance(first, str) or first != second:
                raise ContractError(f"`{name}` should be a string, and the same for the same task and seed.")
        random, played = Random(seed), list[str]()
        while len(played) < turns and not (step.lost or step.solved or step.ends):
            played.append(await _choose(pair, given, random, thread) if played else _NONSENSE)
            steps = [checked(await thread.call(each.step, played[-1])) for each in pair]
            step = _same(steps, f"the actions {played}")
            if step.solved and step.progress != 1:
                raise ContractError(f"It is solved after {played}, but progress is {step.progress}, not 1.")
        return [*near_misses(pair[0], OF_ENVIRONMENTS)]


async def _choose(
    pair: Sequence[Environment], given: Sequence[str], random: Random, thread: BlockingThread
) -> str:
    legal, again = [list(legal_actions(each)) for each in pair]
    if legal != again or not all(isinstance(action, str) for action in legal):
        raise ContractError("legal_actions() should give strings, in the same order each time.")
    advice, again_advice = [
        await thread.call(each.expert_action) if offers(each, HasExpert) else None for each in pair
    ]
    if advice != again_advice:
        raise ContractError(
            f"expert_action() gave {advice!r} in one play, and {again_advice!r} in the other."
        )
    sources = [source for source in (given, legal, [str(advice)] if advice else []) if source]
    action = random.choice(random.choice(sources)) if sources else _NONSENSE
    return _NONSENSE if declaration(action) else action


async def _close(environment: Environment, thread: BlockingThread) -> None:
    if offers(environment, Closes):
        await thread.call(environment.close)


def _stand_in(script: Callable[[Any], str] | None, prompt: object, tools: object = None) -> object:
    """As a model function does, it has to be awaited in async code."""
    text = script(prompt) if script else "OK."
    answer = text if tools is None else Reply(text)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return answer
    return asyncio.sleep(0, answer)


def _same(steps: Sequence[Step], after: str) -> Step:
    first, second = map(structs.asdict, steps)
    for name, value in first.items():
        if value != second[name]:
            raise ContractError(
                f"It is not deterministic: after {after}, `{name}` was {value!r} in one play and "
                f"{second[name]!r} in the other. Use a random generator of its own, seeded in reset()."
            )
    return steps[0]

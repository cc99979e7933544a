"""The main agent's turns: each reply's tool calls, paired with their spans and their results."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from itertools import zip_longest

from msgspec import Struct, field

from tidegauge.pipeline.importers.parsing.fields import elapsed
from tidegauge.pipeline.importers.parsing.usage import charge
from tidegauge.pipeline.importers.traces.conventions import Activity, ModelCall, ToolRun
from tidegauge.pipeline.importers.traces.messages import ToolUse, spelled
from tidegauge.tasks.conversation import actions, reading
from tidegauge.tasks.conversation.actions import spoken
from tidegauge.tasks.conversation.move import Move
from tidegauge.tasks.message import is_cut_off
from tidegauge.tasks.record import FREE, Usage

_CALLED_TOOLS = ("tool_call", "tool_calls", "tool-calls", "tool_use", "function_call")


class Step(Struct):
    """A reply, and what came of it. Tools that ran before any reply have a step with none."""

    reply: ModelCall | None
    runs: list[ToolRun] = field(default_factory=list)
    results: list[ToolUse] = field(default_factory=list)
    """As later prompts show them."""
    answer: str = ""
    is_last: bool = True


class Turn(Struct):
    move: Move
    captured: bool
    """Whether the trace has its arguments and its result, or its words."""


def turns_of(traces: list[list[Activity]]) -> list[Turn]:
    delegated: defaultdict[int, list[Usage]] = defaultdict(list)
    for activities in traces:
        for activity in activities:
            if isinstance(activity, ModelCall) and activity.within:
                delegated[id(activity.within)].append(activity.usage)
    turns = []
    for step in _steps(traces):
        made = list(_turns(step))
        charge([turn.move for turn, _ in made], step.reply.usage if step.reply else None)
        for turn, run in made:
            if usages := delegated.get(id(run)):
                turn.move.usage = Usage.total([turn.move.usage or FREE, *usages])
            turns.append(turn)
        if step.reply:
            made[-1][0].move.truncated = is_cut_off(step.reply.finish_reason)
    return turns


def _steps(traces: list[list[Activity]]) -> list[Step]:
    steps: list[Step] = []
    # Agents may work side by side, so a call's id counts for more than the order of time.
    callers: dict[str | None, Step] = {}
    for activities in traces:
        latest: Step | None = None
        askers: dict[Hashable, Step] = {}
        for activity in activities:
            if activity.within:
                continue
            if isinstance(activity, ToolRun):
                use = activity.use
                asker = askers.get(_by_action(use)) or askers.get(_by_name(use))
                if not (step := callers.get(use.id) or asker or latest):
                    steps.append(step := (latest := Step(None)))
                step.runs.append(activity)
            elif isinstance(activity, ModelCall) and not activity.failed:
                if steps:
                    _look_back(activity, steps[-1], callers, same_trace=latest is not None)
                steps.append(latest := Step(activity))
                callers |= {use.id: latest for use in activity.calls if use.id}
                askers |= {key(use): latest for use in activity.calls for key in (_by_action, _by_name)}
    return steps


def _look_back(call: ModelCall, before: Step, callers: dict[str | None, Step], same_trace: bool) -> None:
    """A prompt shows what came of the reply before it, and that reply too, if its own span did not."""
    before.is_last = False
    if not (prompt := call.prompt):
        return
    if before.reply and prompt.last_reply and not (before.reply.text or before.reply.calls):
        before.reply.text, before.reply.calls = prompt.last_reply.text, prompt.last_reply.calls
    for result in prompt.results:
        callers.get(result.id, before).results.append(result)
    if prompt.last_reply or not same_trace:
        before.answer = prompt.request


def _turns(step: Step) -> Iterator[tuple[Turn, ToolRun | None]]:
    reply = step.reply
    calls, said = (reply.calls, reply.text) if reply else ([], "")
    if reply and not step.runs and (not calls or _is_structured_answer(calls)):
        yield _plain(reply, step.answer), None
        return
    runs = {id(run.use): run for run in step.runs}
    pairs = _paired(calls, [run.use for run in step.runs], (_by_id, _by_action, _by_name), rest=True)
    uses = [call or ran or ToolUse() for call, ran in pairs]
    shown = _paired(uses, step.results, (_by_id, _by_name), rest=len(uses) == len(step.results))
    for use, (_, ran), (_, seen) in zip(uses, pairs, shown, strict=False):
        sources, run = [source for source in (seen, ran) if source], runs.get(id(ran))
        arguments = use.arguments
        if arguments is None and ran and isinstance(ran.arguments, dict):
            arguments = ran.arguments
        result = next((source.result for source in sources if source.result is not None), None)
        move = actions.call(use.name or "tool", arguments, said.strip())
        reading.answer(move, result or (run and run.span.error) or "", any(each.failed for each in sources))
        if timed := [each.span for each in (reply if use is uses[0] else None, run) if each]:
            move.started_at, move.seconds = timed[0].start, elapsed(timed[0].start, timed[-1].end)
        has_arguments = arguments is not None or bool(reply and reply.prompt and calls)
        yield Turn(move, has_arguments and (result is not None or (step.is_last and not run))), run
        said = ""


def _plain(reply: ModelCall, answer: str) -> Turn:
    move = spoken(spelled(reply.calls[0].arguments or "") if reply.calls else reply.text)
    captured = bool(move.action)
    if not (captured or reply.calls) and reply.finish_reason in _CALLED_TOOLS:
        move = actions.call("tool", None)
    move.observation = answer
    move.started_at, move.seconds = reply.span.start, elapsed(reply.span.start, reply.span.end)
    return Turn(move, captured)


def _is_structured_answer(calls: list[ToolUse]) -> bool:
    """Pydantic AI has the model give its answer as a call to a tool that does not exist."""
    return len(calls) == 1 and (calls[0].name or "").startswith("final_result")


def _paired(
    calls: list[ToolUse], others: list[ToolUse], keys: tuple[Callable[[ToolUse], Hashable], ...], rest: bool
) -> list[tuple[ToolUse | None, ToolUse | None]]:
    """The calls with their matches by each key in turn. With `rest`, what is left is paired in order."""
    matches: dict[int, ToolUse] = {}
    left = {id(other): other for other in others}
    for key in keys:
        waiting: defaultdict[Hashable, deque[ToolUse]] = defaultdict(deque)
        for other in left.values():
            waiting[key(other)].append(other)
        for call in calls:
            if id(call) not in matches and key(call) and waiting[key(call)]:
                matches[id(call)] = left.pop(id(waiting[key(call)].popleft()))
    unasked = []
    for lone, other in zip_longest([c for c in calls if id(c) not in matches], left.values() if rest else ()):
        if lone and other:
            matches[id(lone)] = other
        elif other:
            unasked.append(other)
    return [*((call, matches.get(id(call))) for call in calls), *((None, other) for other in unasked)]


def _by_id(use: ToolUse) -> Hashable:
    return use.id


def _by_action(use: ToolUse) -> Hashable:
    """A span may keep only the value of a single argument, or put all of them under one key."""
    arguments = use.arguments
    while isinstance(arguments, dict) and len(arguments) == 1:
        (arguments,) = arguments.values()
    return use.name, spelled(arguments)


def _by_name(use: ToolUse) -> Hashable:
    return use.name

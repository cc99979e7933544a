"""Applying a memory and the remedies' notes to a request. What is not edited stays exactly as it came."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from tidegauge.controllers.contract import Exchange, Memory, Scene
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving.contract import changed
from tidegauge.controllers.optional import Shortens
from tidegauge.controllers.outside.dialogues import Dialogue
from tidegauge.controllers.outside.request import AgentRequest, Part
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.contract import Environment
from tidegauge.tasks.seeds import digest

SUMMARY = "A summary of your earlier turns:"


class _Setting(NamedTuple):
    """What a memory may read of the environment. A subagent has a goal of its own."""

    rules: str
    goal: str


async def rewritten(
    request: AgentRequest, dialogue: Dialogue, memory: Memory, scene: Scene, advice: Sequence[str]
) -> AgentRequest:
    """The opening and the last exchange always stay. Any other exchange is kept or dropped whole."""
    parts, serving = request.parts, request.serving
    if advice:
        dialogue.notes[len(parts) - 1, parts[-1].mark] = "\n\n".join(advice)
    shown, summary = await _recall(request, dialogue, memory, scene)
    items: list[Json] = []
    edits = ""
    for number, part in enumerate(parts):
        own = part.items if number in shown else []
        if number and dialogue.edits.get(number, "") != edits:
            own = [*map(serving.without_signed, own)]
        if change := shown.get(number):
            own = [_with_results(request, part, item, change) for item in own]
        # A note stays where it was first put, so that the next request still starts with this one.
        notes = [
            summary if number == 0 else "",
            dialogue.notes.get((number, part.mark)) if dialogue.notes else "",
        ]
        if number in shown and any(notes):
            own = serving.with_note(own, "\n\n".join(filter(None, notes)))
        if own != part.items:
            edits = digest(edits, number, notes, bool(own), change and change(part.result))
        items += own
    dialogue.edits[len(parts)] = edits
    dialogue.parts = request.parts + (sent := request.with_items(items)).parts
    return sent


async def _recall(
    request: AgentRequest, dialogue: Dialogue, memory: Memory, scene: Scene
) -> tuple[dict[int, Callable[[str], str] | None], str]:
    """The parts to show by their number, each with what becomes of its results, and any summary."""
    uses_calls = any(part.calls for part in request.exchanges)
    # Among real tool calls, words that answer words are a person's, and so part of the task.
    turns = [
        (number, part)
        for number, part in enumerate(request.exchanges, 1)
        if part.calls or not (uses_calls or number <= dialogue.given)
    ]
    history = [_exchange(turn, part) for turn, (_, part) in enumerate(turns, 1)]
    setting = cast(Environment, _Setting("", request.task))
    recalled = await scene.thread.call(
        memory.recall, dataclasses.replace(scene, environment=setting, history=history, forgotten=0)
    )
    # What a memory makes up, such as a summary, was played in no state.
    kept = {past.turn: past for past in [*history[-1:], *recalled] if past.state}
    shorten = memory.shortened if offers(memory, Shortens) else None
    shown: dict[int, Callable[[str], str] | None] = dict.fromkeys(range(len(request.exchanges) + 1))
    for (number, _), played in zip(turns, history, strict=True):
        if played.turn not in kept:
            del shown[number]
        elif (result := kept[played.turn].result) != played.result:
            shown[number] = _always(result)
        else:
            shown[number] = shorten
    return shown, "\n\n".join(f"{SUMMARY} {past.said}" for past in recalled if not past.state)


def _exchange(turn: int, part: Part) -> Exchange:
    action = "\n".join(f"{call.name}({call.arguments})" for call in part.calls) or part.said
    return Exchange(turn, "played", "", part.said, action, part.result, valid=True)


def _with_results(request: AgentRequest, part: Part, item: Json, change: Callable[[str], str]) -> Json:
    if part.calls or item.get("role") != "user":
        return request.serving.with_results(item, change)
    kind = "input_text" if request.original.api == "responses" else "text"
    return item | {"content": changed(item["content"], change, kind)}


def _always(text: str) -> Callable[[str], str]:
    return lambda _: text

"""Applying a memory and the remedies' notes to a request. What is not edited stays exactly as it came."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from tidegauge.controllers.contract import Exchange, Memory, Scene
from tidegauge.controllers.memory import HIDDEN
from tidegauge.controllers.models.codecs.contract import Json
from tidegauge.controllers.models.codecs.serving.contract import Change, changed
from tidegauge.controllers.optional import Shortens
from tidegauge.controllers.outside.dialogues import Dialogue
from tidegauge.controllers.outside.request import AgentRequest, Part
from tidegauge.tasks.abilities import offers
from tidegauge.tasks.contract import Environment
from tidegauge.tasks.seeds import digest

SUMMARY = "A summary of your earlier turns:"

_REMINDER = re.compile("<system-reminder>.*?</system-reminder>", re.S)  # Claude Code's own


class _Setting(NamedTuple):
    """What a memory may read of the environment. A subagent has a goal of its own."""

    rules: str
    goal: str


async def rewritten(
    request: AgentRequest, dialogue: Dialogue, memory: Memory, scene: Scene, advice: Sequence[str]
) -> AgentRequest:
    """The opening and the last exchange always stay. Any other exchange is kept or dropped whole."""
    serving, first = request.serving, dialogue.length - len(request.exchanges) + 1
    parts = {0: request.opening} | dict(enumerate(request.exchanges, first))
    if advice:
        dialogue.notes[max(parts), request.parts[-1].mark] = "\n\n".join(advice)
    shown, summary = await _recall(parts, dialogue, memory, scene)
    items: list[Json] = []
    edits = ""
    for number, part in parts.items():
        own = part.items if number in shown else []
        if number and dialogue.edits.get(number, "") != edits:
            own = [*map(serving.without_signed, own)]
        if change := shown.get(number):
            own = [_with_results(request, part, item, change) for item in own]
        # A note stays where it was first put, so that the next request still starts with this one.
        notes = [summary if number == 0 else "", dialogue.notes.get((number, part.mark))]
        if number in shown and any(notes):
            own = serving.with_note(own, "\n\n".join(filter(None, notes)))
        if own != part.items:
            edits = digest(edits, number, notes, bool(own), change and change(part.result))
        items += own
    dialogue.edits[dialogue.length + 1] = edits
    dialogue.parts = request.parts + (sent := request.with_items(items)).parts
    return sent


async def _recall(
    parts: Mapping[int, Part], dialogue: Dialogue, memory: Memory, scene: Scene
) -> tuple[dict[int, Change | None], str]:
    """The parts to show by their number, each with what becomes of its results, and any summary."""
    uses_calls = any(part.calls for part in parts.values())
    # Among real tool calls, words that answer words are a person's, and so part of the task.
    turns = {
        number: part
        for place, (number, part) in enumerate(parts.items())
        if part.calls or not (uses_calls or place <= dialogue.given)
    }
    for number, part in turns.items():
        known = dialogue.history.get(number)
        dialogue.history[number] = _exchange(known.turn if known else len(dialogue.history) + 1, part)
    history, setting = [*dialogue.history.values()], cast(Environment, _Setting("", parts[0].text("user")))
    recalled = await scene.thread.call(
        memory.recall, dataclasses.replace(scene, environment=setting, history=history, forgotten=0)
    )
    # What a memory makes up, such as a summary, was played in no state.
    kept = {past.turn: past for past in [*history[-1:], *recalled] if past.state}
    shown: dict[int, Change | None] = dict.fromkeys(parts)
    shown |= dict.fromkeys(turns, memory.shortened if offers(memory, Shortens) else None)
    heard = {""}
    for number, part in turns.items():
        if past := kept.get(dialogue.history[number].turn):
            shown |= {number: _always(past.result)} if past.result != part.result else {}
        elif dialogue.has_person and (words := _interjection(part)) not in heard:
            heard.add(words)
            shown[number] = _always(HIDDEN)
        else:
            del shown[number]
    return shown, "\n\n".join(f"{SUMMARY} {past.said}" for past in recalled if not past.state)


def _interjection(part: Part) -> str:
    """What a person said after the results of its calls."""
    return _REMINDER.sub("", part.text("user")).strip() if part.calls else ""


def _exchange(turn: int, part: Part) -> Exchange:
    action = "\n".join(f"{call.name}({call.arguments})" for call in part.calls) or part.said
    return Exchange(turn, "played", "", part.said, action, part.result, valid=True)


def _with_results(request: AgentRequest, part: Part, item: Json, change: Change) -> Json:
    if part.calls or item.get("role") != "user":
        return request.serving.with_results(item, change)
    kind = "input_text" if request.original.api == "responses" else "text"
    return item | {"content": changed(item["content"], change, kind)}


def _always(text: str) -> Change:
    return lambda _: text

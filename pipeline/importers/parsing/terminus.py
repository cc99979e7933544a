"""Terminus, the agent of Terminal-Bench and Harbor: its replies, and its folders `episode-N`."""

import html
import json
import re
from collections.abc import Iterator
from itertools import count

from tidegauge.pipeline.importers.contract import Log, Trajectory, TrialFolder
from tidegauge.pipeline.importers.parsing.fields import at, decoded, moment, string
from tidegauge.pipeline.importers.parsing.usage import of_call
from tidegauge.tasks.record.conversation.actions import call, declared, rejected
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.episode import UNKNOWN_USAGE, Usage

NOT_PARSED = "Previous response had parsing errors"
"""Opens its answer to a reply that it rejected."""

_THOUGHTS = ("analysis", "plan", "state_analysis", "explanation")
_XML_KEYSTROKES = re.compile(r"<keystrokes[^>]{0,100}>(.*?)(?:</keystrokes>|\Z)", re.DOTALL)


def planned(reply: str) -> Move | None:
    """Its commands stand in a JSON or an XML text, beside its analysis and plan."""
    try:
        plan = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
        keystrokes = "".join(entry["keystrokes"] for entry in plan["commands"])
        said = "\n".join(filter(None, (string(plan.get(key)) for key in _THOUGHTS)))
        is_complete = plan.get("task_complete") or plan.get("is_task_complete")
    except (ValueError, KeyError, TypeError, RecursionError):
        if "<commands>" not in reply:
            return None
        keystrokes = html.unescape("".join(_XML_KEYSTROKES.findall(reply)))
        said, is_complete = reply.partition("<commands>")[0].strip(), "<task_complete>true" in reply
    if not keystrokes and is_complete:
        return call("mark_task_complete", None, said)
    return call("bash_command", {"keystrokes": keystrokes}, said)


def played(folder: TrialFolder, place: str) -> Iterator[Trajectory]:
    """Each folder holds one call's prompt and reply. The prompt is what the reply before it brought."""
    episode = Trajectory(task_id="", marks={"unreadable"})
    for number in count():
        prompt, *replies, debug = (
            folder.file(f"{place}/episode-{number}/{name}")
            for name in ("prompt.txt", "response.txt", "response.json", "debug.json")
        )
        if prompt is None:
            break
        if not episode.moves:
            episode.opening = prompt.text
        elif prompt.text.startswith(NOT_PARSED):
            episode.moves[-1].valid, episode.moves[-1].unreadable, episode.moves[-1].kind = False, True, None
        for last in episode.moves[-1:]:
            last.observation = prompt.text
        if reply := next(filter(None, replies), None):
            episode.moves.append(move := planned(reply.text) or rejected(reply.text))
            move.usage, move.started_at = _usage(debug), moment(at(debug and debug.json, "start_time"))
    if episode.moves:
        episode.stop = declared(episode.moves)
        episode.usage = Usage.total(move.usage or UNKNOWN_USAGE for move in episode.moves)
        yield episode


def _usage(debug: Log | None) -> Usage | None:
    """LiteLLM's record of the call holds the server's answer as a text."""
    answer = decoded(at(debug and debug.json, "original_response"))
    return None if answer is None else of_call(at(answer, "usage"))

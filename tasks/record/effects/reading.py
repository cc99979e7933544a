"""Telling tool calls, shell commands and moves in a game apart."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tidegauge.tasks.record.conversation.move import REPLY
from tidegauge.tasks.record.effects import programs, shell, swe_agent
from tidegauge.tasks.record.effects.part import Part, names
from tidegauge.tasks.record.effects.tools import Tools, call_in, known_effect, mapped, parts_of
from tidegauge.tasks.record.episode import Effect, Turn

_ALSO_WORDS = names(
    "go make cut read find sort wait sleep touch file more less head type test set clear exit date id mix "
    "task just install paste fold free top yes man true false continue return break shift which locate "
    "history tree source export patch strings column . : [ rake tail trap shred diff bat ag tar zip unzip "
    "brew kill yarn bun cargo groups jobs"
)
_PROGRAMS = (programs.KNOWN | names("git bash sh curl sudo node gcc")) - _ALSO_WORDS
_SHELL = re.compile(
    r"python[\d.]* |\.{0,2}/\w|bin/\w|[A-Z_]{2,40}=\S+ \w|export \w+=|(?:go|make|cargo|yarn) (?:test|build)\b"
    r"|[a-z.][\w./-]{0,60} (?:[^\n]{0,200} )?(?:--?[a-z]|&& |\.{0,2}/\w|\./\.)"
)
_NAME = re.compile(r"[\w.:-]{1,200}(?=\()")
_KINDS: dict[str | None, Effect] = {
    REPLY: "message",
    "think": "think",
    "finish": "finish",
    "give_up": "finish",
}


def actions_of(turns: Sequence[Turn], tools: Tools) -> list[Sequence[Part]]:
    """The parts of each turn's action. Plain text is shell only in an episode that plainly has a shell."""
    has_shell = any(_is_shell(turn.action) for turn in turns if turn.kind != REPLY and not turn.unreadable)
    actions = [() if turn.unreadable else _parts(turn, tools, has_shell) for turn in turns]
    if not any(actions):
        return actions
    return [
        parts or ([Part(_KINDS[turn.kind])] if turn.kind in _KINDS and not turn.unreadable else ())
        for turn, parts in zip(turns, actions, strict=True)
    ]


def is_command(action: str) -> bool:
    call = call_in(action)
    return not call or known_effect(call[0]) == "run"


def only_looks(turn: Turn) -> bool:
    """Whether it is a shell command that prints what files hold, whatever that says."""
    if not is_command(turn.action):
        return False
    [parts] = actions_of([turn], {})
    return bool(parts) and parts[-1].effect in ("read", "search")


def users_effect(turn: Turn, tools: Tools) -> Effect | None:
    """A tool is named by its call, or else by the turn's kind or first word."""
    if not tools or turn.unreadable:
        return None
    called = _NAME.match(turn.action)
    return mapped(called[0] if called else turn.kind or turn.action[:200].partition(" ")[0], tools)


@lru_cache(maxsize=2048)  # A game has few moves, and each of its turns is asked.
def _is_shell(action: str) -> bool:
    """Beyond doubt: `open fridge` and `make tea` could be typed at a shell too."""
    word = action[:30].partition(" ")[0]
    return word in _PROGRAMS or bool(
        _SHELL.match(action) or (word != "submit" and swe_agent.COMMAND.match(action))
    )


def _parts(turn: Turn, tools: Tools, has_shell: bool) -> Sequence[Part]:
    action, own = turn.whole_action or turn.action, users_effect(turn, tools)
    if turn.kind != REPLY and (call := call_in(action)):
        return parts_of(*call, own or _KINDS.get(turn.kind))
    if own:
        return parts_of("", {}, own)
    if not has_shell or turn.kind in _KINDS:
        return ()
    return shell.parts_of(action) or [Part("other" if action else "run")]

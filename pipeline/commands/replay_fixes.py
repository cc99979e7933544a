"""The fixes that changed how a stored reply or step is read. `replay` names the one behind a difference."""

from collections.abc import Iterator

from tidegauge.controllers.parsing import may_be_unfinished_reasoning
from tidegauge.controllers.thinking import without_thinking
from tidegauge.tasks.record import Turn

_LATER_TAGS = ("thought>", "seed:think>", "think]", "think▷")


def fixes_behind(was: Turn, now: Turn, task_target: str) -> Iterator[str]:
    """Those that explain why a turn is now read otherwise than when it was stored."""
    if now.out_of_turns and not was.out_of_turns:
        yield "an episode that Gymnasium truncates ends as max_turns"
    replies = [call.reply for call in was.calls if call.purpose in ("act", "retry")]
    if not replies or (was.action, was.observation) == (now.action, now.observation):
        return
    text = replies[-1].text
    if any(tag in text.lower() for tag in _LATER_TAGS) and without_thinking(text) != text:
        yield "<thought> and its like are read as <think> is"
    elif may_be_unfinished_reasoning(replies[-1]) and now.unreadable:
        yield "a reply that may be cut off in its reasoning holds no action"
    elif task_target.startswith("tidegauge.tasks.looparena."):
        yield "LoopArena's answers are read as the benchmark's own parser reads them"

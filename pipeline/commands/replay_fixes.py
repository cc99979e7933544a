"""The fixes that changed how a stored reply or step is read. `replay` names the one behind a difference."""

from collections.abc import Iterator

from tidegauge.controllers.parsing import may_be_unfinished_reasoning
from tidegauge.tasks.calls import arguments_of, needs_keeping_apart
from tidegauge.tasks.conversation.thinking import without_thinking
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
    calls = replies[-1].tool_calls
    if len(calls) > 1 and not was.call_number:
        yield "all of a reply's tool calls are played, and not only its last"
    elif any(needs_keeping_apart(arguments_of(call) or {}) for call in calls):
        yield "an argument called `type` no longer replaces the tool's name"
    elif calls and now.unreadable:
        yield "a tool call whose arguments are broken or cut off holds no action"
    elif was.unreadable and now.action.startswith('{"type":'):
        yield "a JSON action is read in every environment that has tools"
    elif any(tag in text.lower() for tag in _LATER_TAGS) and without_thinking(text) != text:
        yield "<thought> and its like are read as <think> is"
    elif may_be_unfinished_reasoning(replies[-1]) and now.unreadable:
        yield "a reply that may be cut off in its reasoning holds no action"
    elif task_target.startswith("tidegauge.tasks.looparena."):
        yield "LoopArena's answers are read as the benchmark's own parser reads them"

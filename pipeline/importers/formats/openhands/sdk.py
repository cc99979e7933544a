"""The events of the OpenHands SDK, each of which names its `kind`."""

from typing import Any

from tidegauge.pipeline.importers.contract import Unreadable
from tidegauge.pipeline.importers.formats.openhands.events import COMPLAINT, History, command_failed
from tidegauge.pipeline.importers.parsing.chat import text_of
from tidegauge.pipeline.importers.parsing.fields import Object, at, elapsed, has, moment, string
from tidegauge.tasks.record.conversation.actions import call, command, rejected, spoken
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.reading import answer

_SHELLS = ("terminal", "execute_bash")


def is_event(entry: Any) -> bool:
    return has(entry, "kind", "source", "timestamp") and str(entry["kind"]).endswith("Event")


def history_of(events: list[Object], saved: Any = None) -> History:
    """`saved` is the conversation's last state. A server also sends its changes as events."""
    history = History()
    state: Object = {}
    waiting: dict[str, Move] = {}
    for position, event in enumerate(events, 1):
        time, call_id = moment(event.get("timestamp")), str(event.get("tool_call_id"))
        match event.get("kind"):
            case "SystemPromptEvent":
                parts = (event.get("system_prompt"), event.get("dynamic_context"))
                history.system_prompt = "\n\n".join(filter(None, map(text_of, parts)))
            case "MessageEvent":
                _add_message(history, event, time)
            case "ActionEvent" if event.get("source", "agent") == "agent":
                waiting[call_id] = history.add(_move(event), time, string(event.get("llm_response_id")))
                history.failure, history.answered = None, False
            case "ObservationEvent" | "AgentErrorEvent" | "UserRejectObservation" if call_id in waiting:
                _observe(waiting.pop(call_id), event, time)
            case "AgentErrorEvent":
                history.add(rejected("", text_of(event.get("error"))), time)
            case "ACPToolCallEvent":
                waiting[call_id] = _follow(waiting.get(call_id) or history.add(Move(action=""), time), event)
            case "ConversationErrorEvent":
                history.failure = f"{event.get('code')}: {event.get('detail')}"
            case "ConversationStateUpdateEvent":
                key, value = str(event.get("key")), event.get("value")
                state.update(value if key == "full_state" and isinstance(value, dict) else {key: value})
            case kind if not string(kind):
                raise Unreadable(f"event {position} has no `kind`")
    _add_state(history, state | saved if isinstance(saved, dict) else state)
    return history


def _add_state(history: History, state: Object) -> None:
    status = state.get("execution_status") or state.get("agent_status")
    if status in ("stuck", "error"):
        history.failure = (status == "error" and history.failure) or status
    models = at(state, "stats", "usage_to_metrics") or at(state, "stats", "service_to_metrics")
    history.metrics = list(models.values()) if isinstance(models, dict) else []
    history.model = string(at(state, "agent", "llm", "model"))


def _add_message(history: History, event: Object, time: float | None) -> None:
    text, moves = text_of(at(event, "llm_message", "content")), history.moves
    history.answered = False
    if event.get("source") == "agent":
        history.failure, history.answered = None, bool(text.strip())
        history.add(
            spoken(text) if history.answered else rejected(""), time, string(event.get("llm_response_id"))
        )
    elif history.opening and COMPLAINT.match(text):
        history.add(rejected("", text), time)
    elif not moves:
        history.opening = f"{history.opening}\n\n{text}" if history.opening else text
    elif not moves[-1].observation and (moves[-1].kind == "reply" or moves[-1].unreadable):
        moves[-1].observation = text


def _move(event: Object) -> Move:
    name, action = string(event.get("tool_name")), event.get("action")
    if name is None:
        raise Unreadable("an `ActionEvent` has no `tool_name`")
    said = text_of(event.get("thought")).strip()
    if not isinstance(action, dict):
        written = at(event, "tool_call", "arguments") or at(event, "tool_call", "function", "arguments")
        return rejected(f"{said}\n{call(name, written).action}")
    if name in _SHELLS and action.get("command"):
        return command(text_of(action["command"]), said)
    return call(
        name, {key: value for key, value in action.items() if value is not None and key != "kind"}, said
    )


def _observe(move: Move, event: Object, time: float | None) -> None:
    """Early versions gave each tool fields of its own for the text and the error."""
    result = event.get("observation")
    refusal = event.get("error") or event.get("rejection_reason") or at(result, "error")
    texts = (string(refusal), at(result, "content"), at(result, "output"), at(result, "message"))
    is_flagged = event["kind"] != "ObservationEvent" or bool(refusal or at(result, "is_error"))
    answer(move, text_of(next(filter(None, texts), "")), is_flagged or command_failed(result))
    move.seconds = elapsed(move.started_at, time)
    if picture := string(at(result, "screenshot_data")):
        move.screenshot = f"data:image/{'jpeg' if picture.startswith('/9j/') else 'png'};base64,{picture}"


def _follow(move: Move, event: Object) -> Move:
    """An agent behind the Agent Client Protocol reports each call again as it goes on."""
    made = call(
        string(event.get("tool_kind")) or "tool", event.get("raw_input") or {"title": event.get("title")}
    )
    move.action, move.kind, move.valid = made.action, made.kind, True
    failed = bool(event.get("is_error")) or event.get("status") == "failed"
    answer(move, text_of(event.get("raw_output") or event.get("content")), failed)
    return move

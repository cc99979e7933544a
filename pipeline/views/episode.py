"""One episode in the terminal: what was said, done and got, turn by turn."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from tidegauge.controllers.outside.contract import ASIDE
from tidegauge.pipeline.views.text import plain
from tidegauge.tasks.message import Message
from tidegauge.tasks.record import Call, Episode, Turn
from tidegauge.tasks.transcript import prompts

MARGIN = 11
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def ending(episode: Episode) -> Text:
    """In an imported log the verdict need not follow from the ending."""
    if episode.success is None:
        return Text(f"{episode.ending} (unscored)", "yellow")
    return Text(episode.ending, "green" if episode.success else "red")


def episode_lines(episode: Episode, with_prompts: bool) -> Iterator[Text]:
    marks = episode.loop_marks()
    shown = prompts(episode) if with_prompts else None
    yield Text.assemble(
        (f"Task {plain(episode.task_id)}, repeat {episode.repeat}: ", "bold"),
        ending(episode),
        f". Turns: {len(marks)}, of them in loops: {sum(marks)}.",
    )
    asides = {role: prompts(episode, role) for role in {call.role for call in episode.environment_calls}}

    def environment_calls(turn: int) -> Iterator[Text]:
        for call in episode.environment_calls if with_prompts else ():
            if call.turn == turn:
                yield from _calls([call], asides[call.role])

    yield from environment_calls(0)
    yield from _field("opening", episode.opening + _image_mark(episode.opening_image is not None))
    for number, (turn, looping) in enumerate(zip(episode.turns, marks, strict=True), 1):
        yield Text()
        yield _heading(number, turn, looping)
        yield from _calls(turn.calls, shown)
        yield from _outcome(turn)
        yield from environment_calls(number)
    if episode.unfinished_calls:
        yield Text()
        yield Text(f"Turn {len(marks) + 1}, which came to no action", "bold")
        yield from _calls(episode.unfinished_calls, shown)
    yield Text()
    yield Text.assemble(("Ending: ", "bold"), ending(episode))
    yield from _field("metrics", _numbers(episode.metrics))
    yield from _field("error", episode.error, "red")
    if agent := episode.agent:
        yield from _field("status", None if agent.status is None else str(agent.status))
        yield from _field("stdout", agent.stdout)
        yield from _field("stderr", agent.stderr, "dim")


def _heading(number: int, turn: Turn, looping: bool) -> Text:
    flags = {
        f"call {turn.call_number} of its reply": turn.call_number,
        "LOOP": looping,
        "unreadable": turn.unreadable,
        "cut off": turn.truncated,
        "refused": not turn.valid and not turn.unreadable,
        "the world changed": turn.shifted,
    }
    return Text.assemble(
        (f"Turn {number}", "bold"),
        *((f"  {flag}", "bold yellow") for flag, raised in flags.items() if raised),
        ("" if turn.progress is None else f"  progress {turn.progress:.2f}", "dim"),
    )


def _calls(calls: Sequence[Call], shown: Iterator[list[Message]] | None) -> Iterator[Text]:
    for call in calls:
        if (call.role, call.purpose) != ("model", "act"):
            yield from _field("call", call.role + _purpose(call), "dim")
        for message in next(shown) if shown else ():
            yield from _field("shown", _shown(message), "dim")
        yield from _field("thought", call.reply.reasoning, "dim italic")
        yield from _field("said", call.reply.text)
        for tool_call in call.reply.tool_calls:
            yield from _field("called", f"{tool_call.name} {tool_call.arguments}")


def _purpose(call: Call) -> str:
    return {call.role: "", ASIDE: ", aside from the main conversation"}.get(
        call.purpose, f", to {call.purpose}"
    )


def _outcome(turn: Turn) -> Iterator[Text]:
    yield from _field("said", turn.said)
    for note in turn.notes:
        yield from _field("note", f"{note.source}: {note.text}", "magenta")
    yield from _field("did", "nothing" if turn.unreadable else turn.whole_action or turn.action, "bold")
    for number, line in enumerate(_lines(turn.diff)):
        yield _line("diff" * (number == 0), line, DIFF_STYLES.get(line[:1], ""))
    yield from _field("got", turn.observation + _image_mark(turn.image is not None))
    yield from _field("metrics", _numbers(turn.metrics))
    for test in turn.tests:
        result = "\n".join(filter(None, [f"{test.outcome}: {test.test}", test.error]))
        yield from _field("test", result, "red" if test.outcome == "failed" else "dim")


def _shown(message: Message) -> str:
    calls = (f"calls {call.name} {call.arguments}" for call in message.tool_calls)
    return "\n".join(filter(None, [f"{message.role}:", message.content, *calls])) + _image_mark(
        message.images
    )


def _image_mark(images: object) -> str:
    return "\n(an image, which the report shows)" if images else ""


def _numbers(metrics: Mapping[str, float | None]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in metrics.items() if value is not None)


def _field(name: str, text: str | None, style: str = "") -> Iterator[Text]:
    """Every line is indented, so that no text of a model's can pass for a heading of ours."""
    for number, line in enumerate(_lines(text)):
        yield _line(name * (number == 0), line, style)


def _lines(text: str | None) -> list[str]:
    return text.rstrip().expandtabs(4).splitlines() if text else []


def _line(name: str, line: str, style: str) -> Text:
    return Text.assemble((f"  {name}".ljust(MARGIN), "cyan"), (plain(line), style))

"""What fills an episode's prompts: each text, and the calls that carried it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from tidegauge.tasks.record.episode import Episode, Turn, Usage

INSTRUCTIONS, OWN_WORDS = "instructions and the task", "the agent's own words"

_RESULTS: dict[str | None, str] = {
    "read": "files read",
    "search": "search results",
    "edit": "results of edits",
    "run": "output of programs",
    "test": "output of tests",
    "message": "the person's messages",
    None: "observations",
}
_COMPACTED = 0.6
"""A prompt that shrinks below this share of the one before has lost its history."""


class Carried(Struct, frozen=True, gc=False):
    """There are two for each turn, and a struct is made several times faster than a named tuple."""

    source: str
    characters: int
    calls: range
    turn: int = 0
    """For a result, the turn that brought it."""

    @property
    def load(self) -> int:
        return self.characters * len(self.calls)


def carried(episode: Episode, usages: Sequence[Usage]) -> list[Carried]:
    """Our own record says what each call was shown. A log does not, so its history is taken to be whole."""
    return [*(_as_shown(episode) if any(turn.calls for turn in episode.turns) else _in_full(episode, usages))]


def unknown_tool(turn: Turn) -> str | None:
    """The name of a tool whose effect is not known."""
    return turn.kind if turn.effect == "other" and turn.action.startswith(f"{turn.kind}(") else None


def _source(turn: Turn) -> str:
    if turn.unreadable:
        return "the harness's complaints"
    if tool := unknown_tool(turn):
        return f"results of {tool}"
    return _RESULTS.get(turn.effect, "other results")


def _in_full(episode: Episode, usages: Sequence[Usage]) -> Iterator[Carried]:
    calls, prompt = 0, 0
    held: list[tuple[str, int, int, int]] = []
    for number, (turn, usage) in enumerate(zip(episode.turns, usages, strict=True), 1):
        if usage.prompt_tokens and usage.calls == 1:
            if usage.prompt_tokens < _COMPACTED * prompt:
                yield from (
                    Carried(source, size, range(first, calls), at) for source, size, first, at in held
                )
                held = []
            prompt = usage.prompt_tokens
        # The later calls of one reply have no model call of their own.
        calls += usage.calls != 0
        held.append((OWN_WORDS, len(turn.said) + len(turn.action), calls, 0))
        held.append((_source(turn), len(turn.observation), calls, number))
    yield from (Carried(source, size, range(first, calls), at) for source, size, first, at in held)
    system_prompt = episode.log.system_prompt if episode.log else ""
    yield Carried(INSTRUCTIONS, len(system_prompt) + len(episode.opening), range(calls))


def _as_shown(episode: Episode) -> Iterator[Carried]:
    """`tidegauge.tasks.record.transcript` explains the references."""
    calls = [*episode.calls()]
    own = {
        "r": [len(call.reply.text) for call in calls],
        "a": [len(each.arguments) for call in calls for each in call.reply.tool_calls],
    }

    def pieces(stored: str, span: range) -> Iterator[Carried]:
        role, *fields = stored.replace(",", " ").replace("call=", "").split()
        for kind, place in ((each[0], int(each[1:])) for each in fields if "=" not in each):
            if kind == "o" and place:
                turn = episode.turns[place - 1]
                yield Carried(_source(turn), len(turn.observation), span, place)
            elif kind in own:
                yield Carried(OWN_WORDS, own[kind][place], span)
            else:
                source = {"assistant": OWN_WORDS, "tool": "other results"}.get(role, INSTRUCTIONS)
                yield Carried(source, len(episode.texts[place] if kind == "t" else episode.opening), span)

    prompt: list[tuple[str, int]] = []
    for number, (kept, added) in enumerate([*((call.kept, call.added) for call in calls), (0, [])]):
        for stored, first in prompt[kept:]:
            yield from pieces(stored, range(first, number))
        prompt[kept:] = [(stored, number) for stored in added]

"""From messages to moves: each tool call is paired with its result, and each plain reply with its answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import groupby

from tidegauge.tasks.conversation import actions
from tidegauge.tasks.conversation.move import REPLY, Move
from tidegauge.tasks.conversation.states import give_states
from tidegauge.tasks.conversation.thinking import without_thinking
from tidegauge.tasks.effects import annotate
from tidegauge.tasks.effects.outcomes import reports_failure
from tidegauge.tasks.effects.reading import only_looks
from tidegauge.tasks.message import INSTRUCTING, Message, ToolCall
from tidegauge.tasks.record import Effect, Episode

Spelling = Callable[[str], Move]
"""It makes a move of a reply that calls no tool."""


def moves_in(
    reply: Message, answers: Sequence[Message] = (), plain: Spelling = actions.written
) -> list[Move]:
    """`answers` are the messages that followed the reply."""
    return [move for _, move, _ in _exchange([reply], answers, plain)]


def moves_of(
    messages: Sequence[Message], plain: Spelling = actions.written
) -> Iterator[tuple[int, Move, int | None]]:
    """Each move of a whole conversation, between the places of its reply and of its result."""
    runs = [[*run] for _, run in groupby(range(len(messages)), lambda n: messages[n].role == "assistant")]
    for replies, answers in zip(runs, [*runs[1:], []], strict=True):
        if messages[replies[0]].role == "assistant":
            found = _exchange([messages[n] for n in replies], [messages[n] for n in answers], plain)
            yield from ((replies[r], move, None if a is None else answers[a]) for r, move, a in found)


def finish_reading(episode: Episode, tools: Mapping[str, Effect]) -> None:
    """Only a whole episode shows what each turn did, and so which of them moved a conversation's state on."""
    annotate(episode, tools)
    if episode.agent and episode.agent.stateless:
        give_states(episode.turns)


def answer(move: Move, result: str, is_error: bool = False) -> None:
    """Few protocols flag a failed call, so its result is read too. A person's answer is never a failure."""
    move.observation = result
    reported = move.kind != REPLY and reports_failure(result, lambda: only_looks(move.as_turn()))
    move.valid = move.valid and not (is_error or reported)


def text_of(message: Message) -> str:
    """A picture becomes a short mark, which is the same only for the same one."""
    marks = (
        f"[image {blake2b(url.encode(errors='replace'), digest_size=6).hexdigest()}]"
        for url in message.images
    )
    return "\n".join(filter(None, [message.content, *marks]))


def _exchange(
    replies: Sequence[Message], answers: Sequence[Message], plain: Spelling
) -> list[tuple[int, Move, int | None]]:
    made = [(place, *each) for place, reply in enumerate(replies) for each in _made(reply, plain)]
    results = _results([call for _, call, _ in made], answers)
    for number, places in results.items():
        move, messages = made[number][2], [answers[place] for place in places]
        answer(move, "\n\n".join(map(text_of, messages)), any(each.is_error for each in messages))
        move.screenshot = picture_in(messages)
    if not made[-1][2].screenshot:
        # Chat Completions has no pictures in a tool's result, so they follow in a user's message.
        made[-1][2].screenshot = picture_in([each for each in answers if each.role == "user"])
    return [
        (place, move, results[n][-1] if n in results else None) for n, (place, _, move) in enumerate(made)
    ]


def _made(reply: Message, plain: Spelling) -> Iterator[tuple[ToolCall | None, Move]]:
    said = without_thinking(reply.content).strip()
    for place, call in enumerate(reply.tool_calls):
        yield call, actions.call(call.name, call.arguments, "" if place else said)
    if not reply.tool_calls:
        yield None, plain(said) if said else actions.rejected(said)


def _results(calls: Sequence[ToolCall | None], answers: Sequence[Message]) -> dict[int, list[int]]:
    """By the number of a move: the places of the messages that answer it."""
    results: dict[int, list[int]] = {}
    for place, message in enumerate(answers):
        if message.role == "tool":
            waiting = (n for n, call in enumerate(calls) if call and n not in results)
            # Some servers give no ids, and some use one again and again.
            fitting = (
                n
                for n in waiting
                if (call := calls[n]) and (call.id == message.call_id or not (call.id and message.call_id))
            )
            if (number := next(fitting, None)) is not None:
                results[number] = [place]
    # An agent that keeps no real calls in its history tells the result in words.
    if not results and (told := [n for n, each in enumerate(answers) if each.role not in INSTRUCTING]):
        results[len(calls) - 1] = told
    return results


def picture_in(messages: Sequence[Message]) -> str | None:
    urls = (url for each in reversed(messages) for url in reversed(each.images))
    return next((url for url in urls if url.startswith("data:")), None)

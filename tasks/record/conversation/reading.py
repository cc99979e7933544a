"""From messages to moves: each tool call is paired with its result, and each plain reply with its answer."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import groupby

from tidegauge.tasks.record.conversation import actions
from tidegauge.tasks.record.conversation.move import REPLY, Move
from tidegauge.tasks.record.conversation.thinking import without_thinking
from tidegauge.tasks.record.effects.outcomes import exit_code, reports_failure
from tidegauge.tasks.record.effects.reading import is_command, only_looks
from tidegauge.tasks.record.message import INSTRUCTING, Message

Spelling = Callable[[str], Move]
"""It makes a move of a reply that calls no tool."""
Made = tuple[str | None, Move]
"""A move, after the id of its tool call. One that was written in words has None."""


def moves_in(
    reply: Message, answers: Sequence[Message] = (), plain: Spelling = actions.written
) -> list[Move]:
    """`answers` are the messages that followed the reply."""
    give_results(made := made_in(reply, plain), answers)
    for (_, move), call in zip(made, reply.tool_calls, strict=False):
        move.call = call
    return [move for _, move in made]


def moves_of(
    messages: Sequence[Message], plain: Spelling = actions.written
) -> Iterator[tuple[int, Move, int | None]]:
    """Each move of a whole conversation, between the places of its reply and of its result."""
    runs = [[*run] for _, run in groupby(range(len(messages)), lambda n: messages[n].role == "assistant")]
    for replies, answers in zip(runs, [*runs[1:], []], strict=True):
        if messages[replies[0]].role == "assistant":
            places = [(n, each) for n in replies for each in made_in(messages[n], plain)]
            results = give_results([each for _, each in places], [messages[n] for n in answers])
            for (place, (_, move)), result in zip(places, results, strict=True):
                yield place, move, None if result is None else answers[result]


def made_in(reply: Message, plain: Spelling = actions.written) -> list[Made]:
    said = without_thinking(reply.content).strip()
    return [
        (call.id, actions.call(call.name, call.arguments, "" if place else said))
        for place, call in enumerate(reply.tool_calls)
    ] or [(None, plain(said) if said else actions.rejected(said))]


def give_results(made: Sequence[Made], answers: Sequence[Message]) -> list[int | None]:
    """Returns the place of each move's result among the answers."""
    last_places: list[int | None] = [None] * len(made)
    for number, places in _results(made, answers).items():
        move, result = made[number][1], answers[places[0]]
        if len(places) == 1 and not result.images:
            answer(move, result.content, result.is_error or None)
        else:
            messages = [answers[place] for place in places]
            is_error = any(each.is_error for each in messages)
            answer(move, "\n\n".join(map(as_observation, messages)), is_error or None)
            move.screenshot = picture_in(messages)
        last_places[number] = places[-1]
    # Chat Completions has no pictures in a tool's result, so they follow in a user's message.
    if shown := [each for each in answers if each.images and each.role == "user"]:
        made[-1][1].screenshot = made[-1][1].screenshot or picture_in(shown)
    return last_places


def answer(move: Move, result: str, failed: bool | None = None) -> None:
    """`failed` is what a log records, if anything. Otherwise the result tells, unless a person gave it.

    Of a command, False is its exit status. Of another tool, it only says that nothing was raised.
    """
    move.observation = result
    if not failed and move.kind != REPLY and (failed is None or not is_command(move.action)):
        failed = reports_failure(result, lambda: only_looks(move.as_turn()))
    move.valid = move.valid and not failed


def shows_exit_codes(moves: Sequence[Move]) -> bool:
    return any(exit_code(move.observation) is not None for move in moves if move.kind != REPLY)


def as_observation(message: Message) -> str:
    """A picture becomes a short mark, which is the same only for the same one."""
    if not message.images:
        return message.content
    marks = (
        f"[image {blake2b(url.encode(errors='replace'), digest_size=6).hexdigest()}]"
        for url in message.images
    )
    return "\n".join(filter(None, [message.content, *marks]))


def _results(made: Sequence[Made], answers: Sequence[Message]) -> dict[int, list[int]]:
    """By the number of a move: the places of the messages that answer it."""
    if len(made) == len(answers) == 1:
        return {} if answers[0].role in INSTRUCTING else {0: [0]}
    results: dict[int, list[int]] = {}
    waiting = {number: call_id for number, (call_id, _) in enumerate(made) if call_id is not None}
    given = {place: each.call_id for place, each in enumerate(answers) if each.role == "tool"}
    for place, answered in given.items():
        # Some servers give no ids, and some use one again and again.
        for number, asked in waiting.items():
            if asked == answered or not (asked and answered):
                results[number] = [place]
                del waiting[number]
                break
    if not results and len(waiting) == len(given):  # The agent has ids of its own.
        results = {number: [place] for number, place in zip(waiting, given, strict=True)}
    # An agent that keeps no real calls in its history tells the result in words.
    if not results and (told := [n for n, each in enumerate(answers) if each.role not in INSTRUCTING]):
        results[len(made) - 1] = told
    return results


def picture_in(messages: Sequence[Message]) -> str | None:
    for message in reversed(messages):
        for url in reversed(message.images):
            if url.startswith("data:"):
                return url
    return None

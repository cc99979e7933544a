"""SWE-agent: one episode in each `.traj` file."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import takewhile

from tidegauge.pipeline.importers.contract import Found, Log, Notice, Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.parsing.chat import Chat, text_of
from tidegauge.pipeline.importers.parsing.fields import Object, at, decoded, has, number, objects, string
from tidegauge.pipeline.importers.parsing.files import damaged, stem, whole
from tidegauge.pipeline.importers.parsing.usage import spent
from tidegauge.tasks.record.conversation.actions import command, rejected
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.reading import answer
from tidegauge.tasks.record.outcome_words import Stop

_STOPS: dict[str, Stop | None] = {
    "submitted": "finished",
    "skipped": "gave_up",
    "early_exit": "error",
    "exit_format": None,
    "exit_cost": "max_cost",
    "exit_context": "context_overflow",
    "exit_total_execution_time": "max_seconds",
    "exit_command_timeout": "max_seconds",
    "exit_forfeit": "gave_up",
    "exit_command": "gave_up",
}
_TOOLS = {
    *("open", "goto", "create", "scroll_up", "scroll_down", "set_cursors", "edit", "insert"),
    *("search_dir", "search_file", "find_file", "str_replace_editor", "view_image", "submit"),
}
_TOOL_REFUSAL = re.compile(
    r"\s*(Your proposed edit has introduced|Your edit was not applied|Your search and replace strings are"
    r"|No replacement was performed|No file open|No edit history|[Uu]sage: |Error: |Invalid `|Parameter `"
    r"|The `view_range` parameter|The path |The parent directory |File already exists|Ran into "
    r"|Warning: File .* already exists|(File|Directory) .* not found|goto allows only|Wrong flag"
    r"|Traceback \(most recent)"
)
_SHELL_REFUSAL = re.compile(
    r"^(EXECUTION (TIMED OUT|FAILED)|COMMAND FAILED TO EXECUTE|BROKEN PIPE ERROR"
    r"|\S*bash: .{0,200}(command not found|syntax error)|.*was cancelled because it took more than \d)",
    re.MULTILINE,
)
_PICTURE = re.compile(r"\]\((data:image/[\w.+-]+;base64,[\w+/=]+)\)")


def recognises(log: Log, options: Options) -> bool:
    if has(log.json, "trajectory", "info") and (has(log.json, "history") or has(log.json, "environment")):
        return True
    if log.name.endswith(".traj"):
        return has(log.json, "history") or has(log.json, "trajectory") or damaged(log)
    return damaged(log, "environment", "trajectory", "action")


def read(log: Log, options: Options) -> Iterator[Found]:
    record = whole(log)
    steps = objects(at(record, "trajectory"), "trajectory")
    moves = [_move(step, position) for position, step in enumerate(steps, 1)]
    for move, following in zip(moves, steps[1:], strict=False):
        if not move.valid and not move.observation:
            move.observation = _complaint(following)
    status = string(at(record, "info", "exit_status")) or ""
    cut_short = re.search(r"exit_\w+", status)
    stop = _STOPS.get(cut_short[0], "error") if cut_short else _STOPS.get(status)
    # The harness closes such a run with a step of its own, which is named for the cause or is blank.
    if moves and re.fullmatch(r"exit_\w+" if not cut_short else r"exit_\w+|", steps[-1]["action"].strip()):
        if moves.pop().action == "exit_format":
            moves.append(rejected(text_of(steps[-1].get("response"))))
    elif stop == "finished" and moves and moves[-1].kind == "submit":
        moves[-1].kind = "finish"
    history = [each for each in objects(record.get("history") or [], "history") if not each.get("is_demo")]
    stats, config = at(record, "info", "model_stats"), record.get("replay_config")
    keeps_rejected = any("query" in step or "messages" in step for step in steps)
    if isinstance(attempts := record.get("attempts"), list) and len(attempts) > 1:
        yield Notice("Of several attempts, the turns are the chosen one's, and the cost is that of all.")
    elif not keeps_rejected and (number(at(stats, "api_calls")) or 0) > len(steps) > 0:
        yield Notice(
            "There were more model calls than steps. SWE-agent before 1.0 drops the replies that it rejects, "
            "so those are missing from the turns."
        )
    before_reply = Chat([*takewhile(lambda each: each.get("role") != "assistant", history)])
    yield Trajectory(
        task_id=stem(log),
        system_prompt=before_reply.system_prompt,
        opening=before_reply.opening,
        moves=moves,
        marks={"refused", "unreadable"} if keeps_rejected else {"refused"},
        stop=stop,
        exit_status=status or None,
        patch=string(at(record, "info", "submission")),
        error=status if stop == "error" else None,
        usage=spent(
            moves,
            calls=at(stats, "api_calls"),
            prompt=at(stats, "tokens_sent"),
            completion=at(stats, "tokens_received"),
            cost=at(stats, "instance_cost"),
        ),
        model=string(at(decoded(config) or config, "agent", "model", "name")),
    )


def _move(step: Object, position: int) -> Move:
    if not isinstance(step.get("action"), str):
        raise Unreadable(f"step {position} of `trajectory` has no `action` text")
    action, observation = step["action"], text_of(step.get("observation"))
    seconds = number(step.get("execution_time"))
    if not (action.strip() or observation or seconds):
        return rejected(text_of(step.get("response")))
    move = command(action, text_of(step.get("thought")))
    # A blocked command, or one that `bash -n` rejects, is never run, and so has no state after it.
    never_ran = seconds == 0 and step.get("state") == {} and not observation
    move.observation, move.seconds = observation, seconds
    # No exit code is kept, so only words show a failure. Its editor and search tools quote files.
    if move.kind in _TOOLS:
        move.valid = not (never_ran or _TOOL_REFUSAL.match(observation[:1000]))
    else:
        refusal = _SHELL_REFUSAL.search(f"{observation[:500]}\n {observation[-1000:]}")
        answer(move, observation, never_ran or bool(refusal) or None)
    if picture := _PICTURE.search(observation):
        move.screenshot = picture[1]
        move.observation = _PICTURE.sub(_mark, observation)
    return move


def _mark(picture: re.Match[str]) -> str:
    return f"](image {blake2b(picture[1].encode(), digest_size=6).hexdigest()})"


def _complaint(following: Object) -> str:
    """The answer to a reply that was not run is only in the next request."""
    query = following.get("query")
    return text_of(at(query[-1], "content")) if isinstance(query, list) and query else ""

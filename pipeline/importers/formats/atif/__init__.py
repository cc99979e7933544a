"""ATIF, Harbor's Agent Trajectory Interchange Format."""

import re
from collections.abc import Iterator
from typing import Any

from tidegauge.pipeline.importers.contract import Found, Log, Mark, Notice, Options, Trajectory
from tidegauge.pipeline.importers.formats.atif.files import continued, is_a_part, results_of, steps_of
from tidegauge.pipeline.importers.parsing import terminus
from tidegauge.pipeline.importers.parsing.chat import finish_reason, note_call, text_of
from tidegauge.pipeline.importers.parsing.fields import (
    Object,
    as_list,
    at,
    count,
    identifier,
    number,
    objects,
    string,
)
from tidegauge.pipeline.importers.parsing.files import damaged, stem
from tidegauge.pipeline.importers.parsing.usage import charge_more, spent
from tidegauge.pipeline.importers.screenshots.states import ScreenStates, url_of
from tidegauge.tasks.record.conversation.actions import call, declared, rejected, written
from tidegauge.tasks.record.conversation.members import SUBAGENT
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.reading import answer, shows_exit_codes
from tidegauge.tasks.record.conversation.thinking import without_thinking
from tidegauge.tasks.record.episode import FREE, UNKNOWN_USAGE, Share, Usage

# Terminus sees a terminal, and no exit codes. Other agents' rejected replies are not in their ATIF.
_MARKS: dict[str, tuple[Mark, ...]] = {"terminus-2": ("unreadable",), "claude-code": ("refused",)}
_ERROR_FLAGS = ("is_error", "tool_result_is_error")
_CLICK = re.compile(r'"(?:action|type|action_type)": "\w{0,10}click"')


def recognises(log: Log, options: Options) -> bool:
    version = string(at(log.json, "schema_version")) or ""
    return version.startswith("ATIF-v") or (damaged(log, "schema_version") and b'"ATIF-v' in log.head)


def read(log: Log, options: Options) -> Iterator[Found]:
    # Before asking whose part this is: in a circle, every file is a part of another.
    records = continued(log)
    if is_a_part(log):
        return
    steps = [step for record in records for step in steps_of(record) if not step.get("is_copied_context")]
    replies = [step for step in steps if step["source"] == "agent"]
    reader = _Reader(log, options, str(at(records[0], "agent", "name")))
    for step in steps:
        reader.add(step)
    episode = reader.ended()
    helpers = [
        each
        for record in records
        for each in objects(record.get("subagent_trajectories") or [], "subagent_trajectories")
    ]
    paid = [*replies, *(step for each in helpers for step in steps_of(each) if step["source"] == "agent")]
    episode.usage = _total(episode.moves, paid, records[-1].get("final_metrics"))
    for helper in helpers:
        if usage := _usage([step for step in steps_of(helper) if step["source"] == "agent"]):
            name, model = (string(at(helper, "agent", key)) for key in ("name", "model_name"))
            episode.shares.append(Share(name or SUBAGENT, model or "", usage))
    models = (at(records[0], "agent", "model_name"), *(step.get("model_name") for step in replies))
    episode.model = next(filter(string, models), None)
    yield episode
    if reader.screens.compared_bytes:
        yield Notice(
            "Screenshots count as alike only if they are identical. The gui extra overlooks a clock."
        )


class _Reader:
    """Goes through the steps in order, and keeps the main agent's."""

    def __init__(self, log: Log, options: Options, agent: str) -> None:
        self.screens = ScreenStates(options, needs_similarity=False)
        self._log, self._is_claude_code = log, agent == "claude-code"
        self._episode = Trajectory(task_id=stem(log), marks={*_MARKS.get(agent, ())})
        self._words: list[Object] = []
        """Claude Code gives its words a step of their own, ahead of the calls."""

    def add(self, step: Object) -> None:
        moves = self._episode.moves
        if at(step, "extra", "is_sidechain"):
            if moves and (usage := _usage([step])):
                charge_more(moves[-1], usage)
                self._episode.shares.append(Share(SUBAGENT, string(step.get("model_name")) or "", usage))
        elif step["source"] != "agent":
            self._hear(step)
        elif step.get("tool_calls") or results_of(step):
            self._add_reply([*self._acted(step)], [*self._words, step])
        else:
            self._words.append(step)

    def ended(self) -> Trajectory:
        episode = self._episode
        episode.stop, episode.has_content = declared(episode.moves), self.screens.saw_enough
        if self._words:
            self._add_reply([move := _spelled(text_of(self._words[-1].get("message")))], self._words)
            episode.stop = episode.stop or declared([move]) or ("finished" if move.kind == "reply" else None)
        if shows_exit_codes(episode.moves):
            episode.marks.add("refused")
        return episode

    def _hear(self, step: Object) -> None:
        episode, message = self._episode, step.get("message")
        if step["source"] == "user" and self._words:
            self._add_reply([move := _spelled(text_of(self._words[-1].get("message")))], self._words)
            answer(move, self._seen(move, [message]))
        elif not (episode.moves or self._words):
            field = "opening" if step["source"] == "user" else "system_prompt"
            setattr(episode, field, "\n\n".join(filter(None, [getattr(episode, field), text_of(message)])))
            for part in filter(_is_picture, message if isinstance(message, list) else []):
                episode.opening_screenshot = url_of(self._picture(part))

    def _add_reply(self, moves: list[Move], steps: list[Object]) -> None:
        earlier = (text_of(step.get("message")) for step in steps[:-1])
        moves[0].said = "\n\n".join(filter(None, [*earlier, moves[0].said]))
        # Claude Code spreads a reply over steps, of which only the first has its metrics.
        is_paid = self._is_claude_code and bool(self._episode.moves and self._episode.moves[-1].usage)
        is_paid |= steps[-1].get("llm_call_count") == 0
        if reason := finish_reason(steps[-1].get("extra")):
            self._episode.marks.add("truncated")
        note_call(moves, _usage(steps) or (FREE if is_paid else None), steps[-1].get("timestamp"), reason)
        self._episode.moves += moves
        self._words = []

    def _acted(self, step: Object) -> Iterator[Move]:
        said, results = text_of(step.get("message")), results_of(step)
        calls = objects(step.get("tool_calls") or [], "tool_calls")
        if not calls:
            is_rejected = text_of(results[0].get("content")).startswith(terminus.NOT_PARSED)
            self._episode.marks.update(["unreadable"] if is_rejected else [])
            yield self._answered(rejected(said) if is_rejected else _spelled(said), results, step)
        unlinked = [result for result in results if result.get("source_call_id") is None]
        for position, made in enumerate(calls):
            move = call(identifier(made.get("function_name"), "function_name"), made.get("arguments"), said)
            move.kind, said = "click" if _CLICK.search(move.action[:200]) else move.kind, ""
            call_id = made.get("tool_call_id")
            own = [each for each in results if call_id is not None and each.get("source_call_id") == call_id]
            # Terminus shows one screen for all the commands of a step.
            own = own or ([unlinked[position]] if len(unlinked) == len(calls) else unlinked)
            yield self._answered(move, own, step if len(calls) == 1 else None)

    def _answered(self, move: Move, results: list[Object], step: Object | None) -> Move:
        flags = [at(each, "extra", key) for each in [*results, step] for key in _ERROR_FLAGS]
        flags += [at(each, "extra", "tool_result_metadata", "is_error") for each in results]
        failed = any(flags) if any(each is not None for each in flags) else None
        answer(move, self._seen(move, [result.get("content") for result in results]), failed)
        if failed is not None:
            self._episode.marks.add("refused")
        return move

    def _seen(self, move: Move, contents: list[Any]) -> str:
        """Each screenshot has a name of its own, so the state that it shows stands in its place."""
        texts = []
        for part in (part for each in contents for part in as_list(each)):
            if _is_picture(part):
                move.screenshot = url_of(picture := self._picture(part))
                state = self.screens.state(picture, typed='"text":' in move.action)
                texts.append(f"[{state}]")
            else:
                texts.append(text_of(part))
        return "\n".join(texts)

    def _picture(self, part: Any) -> Log | None:
        path = string(at(part, "source", "path"))
        return self._log.referenced(path) if path else None


def _spelled(words: str) -> Move:
    return terminus.planned(words) or written(without_thinking(words))


def _is_picture(part: Any) -> bool:
    return bool(at(part, "type") == "image")


def _usage(steps: list[Object]) -> Usage | None:
    usages = [
        Usage(
            count(step.get("llm_call_count")) or 1,
            count(at(metrics, "prompt_tokens")),
            count(at(metrics, "completion_tokens")),
            number(at(metrics, "cost_usd")) or None,
            count(at(metrics, "cached_tokens")),
            count(at(metrics, "extra", "cache_creation_input_tokens")),
        )
        for step in steps
        if (metrics := step.get("metrics"))
    ]
    return Usage.total(usages) if usages else None


def _total(moves: list[Move], steps: list[Object], final: Any) -> Usage:
    """The last file's totals cover the files before it, and the subagents."""
    summed = (all(move.usage for move in moves) and _usage(steps)) or UNKNOWN_USAGE
    prompt, completion, cost, cached = (
        getattr(summed, name) if (stated := at(final, f"total_{name}")) is None else stated
        for name in ("prompt_tokens", "completion_tokens", "cost_usd", "cached_tokens")
    )
    return spent(moves, calls=summed.calls, prompt=prompt, completion=completion, cost=cost, cached=cached)

"""One call to the model, which Claude Code spreads over several lines, and what it cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from tidegauge.pipeline.importers.contract import Notice
from tidegauge.pipeline.importers.formats.claude_code.lines import blocks_of
from tidegauge.pipeline.importers.parsing.fields import Object, at, count, string
from tidegauge.pipeline.importers.parsing.history import PersonsRequest, unpriced
from tidegauge.pipeline.importers.parsing.usage import at_list_price, of_call
from tidegauge.tasks.record.conversation.actions import call, spoken
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.episode import FREE, Usage
from tidegauge.tasks.record.message import is_cut_off

_EARLY_COUNT = Notice(
    "Claude Code logged the output tokens of some replies before they were complete, as some of its versions"
    " do, so completion tokens and cost are too low."
)
_FAST = Notice("Calls in fast mode were priced at the standard rate, so the cost is too low.")
_MOST_CHARACTERS_A_TOKEN = 20


@dataclass
class Call:
    request: PersonsRequest
    started_at: float | None
    is_main: bool
    launcher: Move | None = None
    """For a subagent's call, the main agent's move that it is charged to."""
    model: str | None = None
    usage: Object = field(default_factory=dict)
    stop_reason: str | None = None
    texts: dict[str, None] = field(default_factory=dict)
    tool_calls: dict[str, Move] = field(default_factory=dict)

    def take(self, message: Object, time: float | None) -> None:
        """A line that comes twice, as a copy does, changes nothing."""
        self.model = string(message.get("model")) or self.model
        self.stop_reason = string(message.get("stop_reason")) or self.stop_reason
        if isinstance(usage := message.get("usage"), dict):
            self.usage = max(self.usage, usage, key=lambda each: (_output(each), len(each)))
        for block in blocks_of(message.get("content")):
            if block.get("type") == "tool_use" and str(block.get("id")) not in self.tool_calls:
                move = self.tool_calls[str(block.get("id"))] = call(
                    str(block.get("name")), block.get("input")
                )
                move.started_at = time
            elif block.get("type") == "text" and (text := str(block.get("text", "")).strip()):
                self.texts[text] = None

    def moves(self) -> list[Move]:
        """None for a reply that was interrupted while the model still thought."""
        said, moves = "\n\n".join(self.texts), list(self.tool_calls.values())
        truncated = is_cut_off(self.stop_reason)
        if moves:
            moves[0].said = said
        elif said or truncated:
            moves = [replace(spoken(said), started_at=self.started_at)]
        for move in moves:
            move.usage, move.truncated = FREE, truncated and move is moves[-1]
        return moves

    def priced(self) -> Usage:
        usage = of_call(self.usage)
        priced = at_list_price(usage, self.model)
        for_an_hour = count(at(self.usage, "cache_creation", "ephemeral_1h_input_tokens"))
        if not (for_an_hour and priced.cost_usd):
            return priced
        # Anthropic adds a quarter of the input price to cache for five minutes, and all of it for an hour.
        written = max(0, (usage.cache_write_tokens or 0) - for_an_hour)
        plain = at_list_price(replace(usage, cache_write_tokens=written), self.model).cost_usd or 0
        return replace(priced, cost_usd=plain + 4 * (priced.cost_usd - plain))

    def doubts(self, priced: Usage) -> Iterator[Notice]:
        written = sum(map(len, self.texts)) + sum(len(move.action) for move in self.tool_calls.values())
        if not self.stop_reason and 0 <= _output(self.usage) < written // _MOST_CHARACTERS_A_TOKEN:
            yield _EARLY_COUNT
        if priced.cost_usd is None and priced.tokens is not None:
            yield unpriced(self.model)
        if self.usage.get("speed") == "fast":
            yield _FAST


def _output(usage: Object) -> int:
    found = count(usage.get("output_tokens"))
    return -1 if found is None else found

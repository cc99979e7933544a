"""One response of the model's, gathered from the items that Codex writes one by one."""

from dataclasses import dataclass, field

from tidegauge.pipeline.importers.parsing.history import PersonsRequest
from tidegauge.pipeline.importers.parsing.usage import charge
from tidegauge.tasks.record.conversation.move import REPLY, Move
from tidegauge.tasks.record.episode import FREE, Usage


def add_move(moves: list[Move], move: Move) -> None:
    """Words are a reply, unless a call follows them."""
    said = moves.pop().action if moves and moves[-1].kind == REPLY else ""
    if move.kind == REPLY:
        move.action = f"{said}\n\n{move.action}".strip()
    else:
        move.said = said
    moves.append(move)


@dataclass
class Response:
    moves: list[Move] = field(default_factory=list)
    usage: Usage | None = None
    has_begun: bool = False
    """Some item of it has come, if only its reasoning."""

    def take(self, move: Move, time: float | None) -> None:
        move.started_at, self.has_begun = time, True
        add_move(self.moves, move)

    def add_to(self, request: PersonsRequest) -> None:
        if self.moves:
            request.moves += self.moves
            request.end(None, None)  # it went on after any error or interrupt
        if self.usage:
            charge(self.moves, FREE)
            request.pay(self.usage, self.moves[0] if self.moves else None)

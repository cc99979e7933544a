"""The environments in which an outside agent works by itself, and which can only follow its moves."""

from abc import abstractmethod
from collections.abc import Awaitable
from functools import cached_property
from typing import Protocol

from tidegauge.tasks.contract import Step
from tidegauge.tasks.record.conversation.move import Move
from tidegauge.tasks.record.conversation.states import States
from tidegauge.tasks.record.effects import annotated


class Follows(Protocol):
    """Any other environment is offered to an outside agent as MCP tools."""

    @abstractmethod
    def follow(self, move: Move) -> Step | Awaitable[Step]: ...

    @property
    @abstractmethod
    def brief(self) -> str:
        """The agent's prompt."""


class Stateless(Follows):
    """Nothing is known of its world but the conversation, as in a log."""

    def follow(self, move: Move) -> Step:
        self._states.add(move, annotated(move.as_turn()).made_an_edit)
        state = self._states.present()
        return Step(observation="", feedback=move.observation, state=state, valid=move.valid, kind=move.kind)

    @cached_property
    def _states(self) -> States:
        return States()

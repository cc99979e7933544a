"""The controller that asks a language model."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from tidegauge.controllers.contract import Decision, Exchange, Scene
from tidegauge.controllers.models.contract import Tool
from tidegauge.controllers.parsing import read_reply
from tidegauge.controllers.prompt import load_prompt
from tidegauge.tasks.awaiting import awaited
from tidegauge.tasks.errors import UserError
from tidegauge.tasks.record import Reply
from tidegauge.tasks.settings import configurable
from tidegauge.tasks.transcript import Message

ACTION_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"action": {"type": "string", "description": "One action, written as the rules say."}},
    "required": ["action"],
    "additionalProperties": False,
}
ACT = Tool("act", "Take one action.", ACTION_SCHEMA)


@configurable
class LLMController:
    """Shows the rules, the turns that memory recalls and the present observation, and reads the action."""

    prompt: str = "default"
    turn_prompt: str = "turn"
    show_budget: bool = False
    examples: Literal["system", "turns", "none"] = "system"

    def __post_init__(self) -> None:
        self._system = load_prompt(self.prompt)
        self._turn = load_prompt(self.turn_prompt)
        self._opening: list[Message] = []
        self._observed: dict[tuple[int, str], Message] = {}
        self._recalled: dict[Exchange, tuple[Message, Message]] = {}

    @property
    def fingerprint(self) -> object:
        return self._system.sources, self._turn.sources

    async def decide(self, scene: Scene) -> Decision:
        self._opening = self._opening or self._open(scene)
        messages = self._opening.copy()
        for past in await awaited(scene.memory.recall(scene)):
            messages += self._recalled.get(past) or self._recall(scene, past)
        messages.append(self._observe(scene, scene.turn, scene.observation))
        return read_reply(await self._ask(scene, messages), scene.legal_actions)

    def rehearse(self, scene: Scene) -> None:
        """Render the first prompt, so that a fault in a template shows before any call is paid for."""
        self._open(scene)
        self._observe(scene, 1, scene.observation)
        if scene.model.action_format == "choice" and not hasattr(scene.environment, "legal_actions"):
            raise UserError("This task set lists no actions to choose among: set model.action_format=text.")

    async def _ask(self, scene: Scene, messages: Sequence[Message]) -> Reply:
        match scene.model.action_format:
            case "tool":
                return await scene.model.ask(messages, tools=[ACT])
            case "json":
                return await scene.model.ask(messages, schema=ACTION_SCHEMA)
            case "choice":
                ways_out = ["finish"] if scene.termination == "self" else []
                actions = [*scene.legal_actions(), *ways_out] or ["give_up"]
                return await scene.model.ask(messages, choices=[_answer(scene, each) for each in actions])
            case "text":
                return await scene.model.ask(messages)

    def _open(self, scene: Scene) -> list[Message]:
        examples = [(seen, _answer(scene, act)) for seen, act in getattr(scene.environment, "examples", ())]
        system = self._system.render(
            rules=scene.environment.rules,
            goal=scene.environment.goal,
            examples=examples if self.examples == "system" else [],
            action_format=scene.model.action_format,
            termination=scene.termination,
            max_turns=self._budget(scene),
        )
        opening = [Message("system", system)]
        if self.examples == "turns":
            for seen, answer in examples:
                opening += Message("user", seen), Message("assistant", answer)
        return opening

    def _recall(self, scene: Scene, past: Exchange) -> tuple[Message, Message]:
        # Some servers refuse an empty message.
        said = Message("assistant", past.said or "(no reply)")
        self._recalled[past] = self._observe(scene, past.turn, past.observation), said
        return self._recalled[past]

    def _observe(self, scene: Scene, turn: int, observation: str) -> Message:
        if (turn, observation) not in self._observed:
            text = self._turn.render(observation=observation, turn=turn, max_turns=self._budget(scene))
            self._observed[turn, observation] = Message("user", text or "(nothing)")
        return self._observed[turn, observation]

    def _budget(self, scene: Scene) -> int | None:
        return scene.max_turns if self.show_budget else None


def _answer(scene: Scene, action: str) -> str:
    if scene.model.action_format == "json":
        return json.dumps({"action": action}, ensure_ascii=False)
    return f"<action>{action}</action>"

"""The controller that asks a language model."""

import json
from collections.abc import Awaitable, Sequence
from typing import Any, ClassVar, Literal

from tidegauge.controllers.contract import Decision, Exchange, Scene
from tidegauge.controllers.models.contract import ActionFormat
from tidegauge.controllers.optional import CountsCalls, Rehearses, UsesModel
from tidegauge.controllers.parsing import Pick, read_reply
from tidegauge.controllers.prompt import load_prompt
from tidegauge.tasks.abilities import HasFingerprint, offers
from tidegauge.tasks.blocking import NonBlocking
from tidegauge.tasks.contract import Tool
from tidegauge.tasks.optional import HasConversation, HasExamples, HasTools, ListsActions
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
class LLMController(NonBlocking, UsesModel, HasFingerprint, CountsCalls, Rehearses):
    """Shows the rules, the turns that memory recalls and the present observation, and reads the action."""

    uses_model: ClassVar[bool] = True

    prompt: str = "default"
    turn_prompt: str = "turn"
    show_budget: bool = False
    show_spent: bool = False
    retry_unreadable: bool = False
    several_actions: Pick = "last"
    examples: Literal["system", "turns", "none"] = "system"

    def __post_init__(self) -> None:
        self._system = load_prompt(self.prompt)
        self._turn = load_prompt(self.turn_prompt)
        self._opening: list[Message] = []
        self._shown: dict[int, Message] = {}
        self._recalled: dict[Exchange, tuple[Message, Message]] = {}

    @property
    def fingerprint(self) -> object:
        return self._system.sources, self._turn.sources

    @property
    def calls_per_turn(self) -> int:
        return 1 + self.retry_unreadable

    async def decide(self, scene: Scene) -> Decision:
        given = scene.environment.conversation if offers(scene.environment, HasConversation) else ()
        messages = given or await self._prompt(scene)
        decision = read_reply(await _ask(scene, messages, "act"), scene.environment, self.several_actions)
        if decision.action is None and self.retry_unreadable and not decision.truncated:
            complaint = f"No action could be read from that. {decision.problem}".strip()
            again = [*messages, _said(decision.said), Message("user", f"{complaint} Answer again.")]
            decision = read_reply(await _ask(scene, again, "retry"), scene.environment, self.several_actions)
        return decision

    def rehearse(self, scene: Scene) -> None:
        """Render the first prompt, so that a fault in a template shows before any call is paid for."""
        self._open(scene)
        self._observe(scene, 1, scene.observation)

    async def _prompt(self, scene: Scene) -> list[Message]:
        self._opening = self._opening or self._open(scene)
        messages = self._opening.copy()
        for past in await scene.thread.call(scene.memory.recall, scene):
            if past.turn > scene.forgotten:
                messages += self._recalled.get(past) or self._recall(scene, past)
        now = self._shown[scene.turn] = self._observe(scene, scene.turn, scene.observation, scene.advice)
        return [*messages, now]

    def _open(self, scene: Scene) -> list[Message]:
        worked = scene.environment.examples if offers(scene.environment, HasExamples) else ()
        examples = [(seen, _answer(scene, action)) for seen, action in worked]
        system = self._system.render(
            rules=scene.environment.rules,
            goal=scene.environment.goal,
            examples=examples if self.examples == "system" else [],
            action_format=_format(scene),
            json_actions=offers(scene.environment, HasTools),
            termination=scene.termination,
            max_turns=self._budget(scene),
        )
        opening = [Message("system", system)]
        if self.examples == "turns":
            for seen, answer in examples:
                opening += Message("user", seen), Message("assistant", answer)
        return opening

    def _recall(self, scene: Scene, past: Exchange) -> tuple[Message, Message]:
        """A past turn as it was shown then, unless the memory has rewritten it."""
        shown = self._shown.get(past.turn)
        if shown is None or past.observation != scene.history[past.turn - 1].observation:
            shown = self._observe(scene, past.turn, past.observation)
        self._recalled[past] = shown, _said(past.said)
        return self._recalled[past]

    def _observe(self, scene: Scene, turn: int, observation: str, notes: Sequence[str] = ()) -> Message:
        spent = scene.model.spent if self.show_spent else None
        text = self._turn.render(
            observation=observation, turn=turn, max_turns=self._budget(scene), spent=spent
        )
        return Message("user", "\n\n".join([text, *notes]) or "(nothing)")

    def _budget(self, scene: Scene) -> int | None:
        return scene.max_turns if self.show_budget else None


def _ask(scene: Scene, messages: Sequence[Message], purpose: str) -> Awaitable[Reply]:
    tools = scene.environment.tools if offers(scene.environment, HasTools) else ()
    match _format(scene):
        case "tool":
            return scene.model.ask(messages, purpose=purpose, tools=tools or [ACT])
        case "json":
            return scene.model.ask(messages, purpose=purpose, schema=_schema(tools))
        case "choice":
            ways_out = ["finish"] if scene.termination == "self" else []
            choices = [_answer(scene, each) for each in [*scene.legal_actions(), *ways_out] or ["give_up"]]
            return scene.model.ask(messages, purpose=purpose, choices=choices)
        case "text":
            return scene.model.ask(messages, purpose=purpose)


def _format(scene: Scene) -> ActionFormat:
    """Where there is no list to choose from, the model has to write."""
    asked = scene.model.action_format
    return "text" if asked == "choice" and not offers(scene.environment, ListsActions) else asked


def _schema(tools: Sequence[Tool]) -> dict[str, Any]:
    """Strict schemas need an object at the root and every key required, so unused keys are null."""
    if not tools:
        return ACTION_SCHEMA
    names = {name for tool in tools for name in tool.parameters["properties"]}
    properties: dict[str, Any] = {"type": {"type": "string", "enum": [tool.name for tool in tools]}}
    properties |= {name: {"type": ["string", "null"]} for name in sorted(names)}
    return ACTION_SCHEMA | {"properties": properties, "required": list(properties)}


def _said(text: str) -> Message:
    # Some servers refuse an empty message.
    return Message("assistant", text or "(no reply)")


def _answer(scene: Scene, action: str) -> str:
    if scene.model.action_format == "json":
        return json.dumps({"action": action}, ensure_ascii=False)
    return f"<action>{action}</action>"

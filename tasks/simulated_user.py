"""A model that plays the person whom an agent talks to."""

import re
from collections.abc import Callable, Sequence

from tidegauge.tasks.errors import UserError
from tidegauge.tasks.message import Message

LEAVE = "[DONE]"
PROMPT = f"""\
You are a user who is talking to an assistant. Write only the user's next message, in a sentence or two.
Give what you know when you are asked for it, and make nothing up.
Once the assistant has done what you want, or has refused it for good, write {LEAVE}

{{instructions}}"""


class SimulatedUser:
    """`model` is what the task set's `environment` was handed for this role."""

    def __init__(self, model: Callable[[Sequence[Message]], str], instructions: str) -> None:
        self._model = model
        self._messages = [Message("system", PROMPT.format(instructions=instructions))]
        self._leaving = False

    def open(self, message: str | None = None, greeting: str = "Hello! How can I help you?") -> str:
        """The user's first words: `message`, or else the model's answer to the greeting."""
        if message is None:
            if (message := self.respond(greeting)) is None:
                raise UserError("The simulated user left before it had asked for anything.")
        else:
            self._messages += Message("user", greeting), Message("assistant", message)
        return message

    def respond(self, message: str) -> str | None:
        """None once the user has left.

        One who says "Yes, go ahead" and leaves in the same breath still waits for the agent's next message,
        or the agent would fail for lack of a turn in which to act.
        """
        if self._leaving:
            return None
        self._messages.append(Message("user", message))  # To its own model, the user is the assistant.
        words, *leaves = re.split(re.escape(LEAVE), self._model(self._messages), flags=re.I)
        words, self._leaving = words.strip(), bool(leaves)
        if not (words or leaves):
            raise UserError("The simulated user said nothing. If its model reasons, raise its max_tokens.")
        self._messages.append(Message("assistant", words))
        return words or None

"""Between a conversation and a local model's tokens."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError

from tidegauge.controllers.models.contract import ModelUnusable
from tidegauge.tasks.record.message import Message

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tokens = tuple[int, ...]


class Chat:
    def __init__(self, name: str, tokenizer: "PreTrainedTokenizerBase") -> None:
        self._name = name
        self._tokenizer = tokenizer
        specials = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, specials)) or "(?!)")

    def prompt(self, messages: Sequence[Message], *, fold_system: bool, thinking: bool | None) -> Tokens:
        """The conversation in the model's template, up to where its reply begins."""
        if fold_system and len(messages) > 1 and messages[0].role == "system":
            system, first, *rest = messages
            messages = [Message(first.role, f"{system.content}\n\n{first.content}"), *rest]
        conversation = [{"role": each.role, "content": self._defused(each.content)} for each in messages]
        options: dict[str, Any] = {} if thinking is None else {"enable_thinking": thinking}
        try:
            text = self._tokenizer.apply_chat_template(
                conversation, add_generation_prompt=True, tokenize=False, **options
            )
        except (TemplateError, ValueError) as error:
            fix = "Use another model." if fold_system else "Try model.fold_system=true."
            raise ModelUnusable(
                f"The chat template of {self._name} refused the conversation ({error}). {fix}"
            ) from error
        return self._encode(str(text))

    def tokens(self, reply: str) -> Tokens:
        return self._encode(self._defused(reply))

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True))

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _defused(self, text: str) -> str:
        """Break up special tokens with a zero-width space, so that a message cannot forge a turn."""
        return self._special.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

"""What a model's calls cost."""

from msgspec import Struct

from tidegauge.tasks.record.episode import Usage


class Rates(Struct, frozen=True, kw_only=True):
    """US dollars for a million tokens. Reasoning is output. With no rate of its own, the cache is input."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    above: int = 0
    """They hold for the whole of a call whose prompt has more tokens than this."""


class Prices(Struct, frozen=True, kw_only=True):
    rates: tuple[Rates, ...]
    """For ever longer prompts."""
    source: str
    listed_as: str | None = None
    """The provider and the model, where all of the prices are the table's."""

    def cost(self, call: Usage) -> float | None:
        prompt, completion = call.prompt_tokens, call.completion_tokens
        if prompt is None or completion is None:
            return None
        rates = next((each for each in reversed(self.rates) if prompt > each.above), self.rates[0])
        cached = min(call.cached_tokens or 0, prompt) if rates.cached_input is not None else 0
        written = min(call.cache_write_tokens or 0, prompt - cached) if rates.cache_write is not None else 0
        cache = cached * (rates.cached_input or 0) + written * (rates.cache_write or 0)
        return ((prompt - cached - written) * rates.input + cache + completion * rates.output) / 1e6

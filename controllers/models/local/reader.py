"""Running the network: over many conversations in one pass where it can, else over one at a time.

A batch is one row that holds every conversation's unread tokens, end to end. The weights are then read once
for all, and nothing is padded. Only attention tells the conversations apart.
"""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.cache_utils import DynamicCache, DynamicLayer

from tidegauge.controllers.models.local.chat import Tokens
from tidegauge.controllers.models.local.prefixes import Prefixes

# A longer pass is no faster for each token, and holds back the replies that are done.
CPU_PASS_TOKENS = 256
GPU_PASS_TOKENS = 2048
# Tokens that another conversation is about to read are worth waiting a pass for, if there are this many.
WORTH_WAITING = 6
# A cache grows by this many tokens more than it needs, so that it is seldom copied.
SPARE_TOKENS = 128


@dataclass(eq=False)
class Reading:
    """A conversation, of which `cache` covers the first `done` tokens."""

    tokens: Tokens = ()
    done: int = 0
    cache: Any = None

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.done


def reader_for(network: Any) -> "Reader":
    """A batch reader if the architecture allows one, and a trial shows that it gives the same scores."""
    single, trial = Reader(network), Reading((1, 2, 3, 4, 5))
    expected = single.read([trial])[trial]
    if (shape := _token_shape(network, trial.cache)) is None:
        return single
    batched, trials = BatchReader(network, shape), [Reading((5, 4)), Reading((1, 2, 3))]
    network.set_attn_implementation("tidegauge")
    try:
        batched.read(trials)
        trials[0].tokens, trials[1].tokens = (5, 4, 3), trial.tokens
        error = (batched.read(trials)[trials[1]] - expected).norm() / expected.norm()
        if error < max(1e-3, 8 * torch.finfo(network.dtype).eps):
            return batched
    except (TypeError, AttributeError, IndexError, RuntimeError):
        pass  # Its layers do not hand attention what the common ones do.
    network.set_attn_implementation("sdpa")
    return single


def _token_shape(network: Any, cache: Any) -> tuple[int, ...] | None:
    """One token's cache as (layer, key or value, head, width); None unless all attention is plain."""
    # Sliding windows and recurrent layers forget early tokens; these encodings vary with the length.
    rope = getattr(network.config.get_text_config(decoder=True), "rope_parameters", None) or {}
    if (
        not network.is_backend_compatible()
        or network.config._attn_implementation != "sdpa"
        or type(cache) is not DynamicCache
        or any(type(layer) is not DynamicLayer or not layer.get_seq_length() for layer in cache.layers)
        or rope.get("rope_type") in ("dynamic", "longrope")
    ):
        return None
    layers: list[Any] = cache.layers
    shapes = {part[0, :, 0].shape for layer in layers for part in (layer.keys, layer.values)}
    return (len(layers), 2, *shapes.pop()) if len(shapes) == 1 else None


class Reader:
    """Reads one conversation at a time, with the architecture's own cache."""

    batches = False
    token_bytes = 0

    def __init__(self, network: Any) -> None:
        self.prefixes = Prefixes(limit=0)
        self._network = network
        # The cache's keyword was renamed within transformers 5.
        keywords = inspect.signature(network.forward).parameters
        self._keyword = next(
            (word for word in ("cache", "cache_params") if word in keywords), "past_key_values"
        )

    @torch.inference_mode()
    def read(self, readings: Sequence[Reading]) -> dict[Reading, Tensor]:
        """Run one pass. For each conversation that it reads to the end, the scores of the next token."""
        reading = readings[0]
        if reading.unread > 1:  # Recurrent layers go on by single tokens only.
            reading.done, reading.cache = 0, None
        ids = self._row(reading.tokens[reading.done :])
        output = self._network(ids, use_cache=True, logits_to_keep=1, **{self._keyword: reading.cache})
        reading.done, reading.cache = len(reading.tokens), output[self._keyword]
        return {reading: output.logits[0, -1].float().cpu()}

    def keep(self, reading: Reading) -> None:
        """Store what was read, for later prompts that begin with it. This reader cannot."""

    def _row(self, numbers: Sequence[int]) -> Tensor:
        return torch.tensor([numbers], dtype=torch.long, device=self._network.device)


class _Span(NamedTuple):
    """The tokens of one conversation that a pass reads."""

    reading: Reading
    start: int
    end: int
    mask: Tensor | None


class BatchReader(Reader):
    """Reads many conversations in a pass, and only those tokens that no earlier prompt began with.

    A conversation's cache is one tensor: (layer, key or value, head, token, width).
    """

    batches = True

    def __init__(self, network: Any, token_shape: tuple[int, ...]) -> None:
        super().__init__(network)
        self._token = torch.empty(token_shape, dtype=network.dtype, device=network.device)
        self.token_bytes = self._token.nbytes
        self._pass_tokens = CPU_PASS_TOKENS if network.device.type == "cpu" else GPU_PASS_TOKENS

    @torch.inference_mode()
    def read(self, readings: Sequence[Reading]) -> dict[Reading, Tensor]:
        spans = self._plan(readings)
        ends = accumulate(span.end - span.start for span in spans)
        lasts = {
            span.reading: end - 1
            for span, end in zip(spans, ends, strict=True)
            if span.end == len(span.reading.tokens)
        }
        logits = self._network(
            self._row([token for span in spans for token in span.reading.tokens[span.start : span.end]]),
            position_ids=self._row([place for span in spans for place in range(span.start, span.end)]),
            logits_to_keep=self._row(list(lasts.values()))[0],
            use_cache=False,
            spans=spans,
        ).logits[0]
        for span in spans:
            span.reading.done = span.end
            if span.end - span.start > 1:
                self.keep(span.reading)
        return dict(zip(lasts, logits.float().cpu(), strict=True))

    def keep(self, reading: Reading) -> None:
        if reading.done and self.prefixes.limit:
            self.prefixes.keep(reading.tokens[: reading.done], reading.cache.movedim(-2, 0)[: reading.done])

    def _plan(self, readings: Sequence[Reading]) -> list[_Span]:
        """Every reply under way gets its next token, and prompts fill the pass in their order."""
        spans, room = [], self._pass_tokens
        openings: set[Tokens] = set()
        for reading in readings:
            if reading.unread > 1:
                if room <= 0:
                    continue
                # The last token is always run: its scores are not stored.
                rows = self.prefixes.rows(reading.tokens[:-1])[reading.done :]
                opening = reading.tokens[: reading.done + len(rows) + WORTH_WAITING]
                if opening in openings and self.prefixes.limit:
                    continue
                openings.add(opening)
            else:
                rows = []
            self._make_room(reading, rows)
            length = min(reading.unread, max(room, 1))
            room -= length
            spans.append(self._span(reading, reading.done, reading.done + length))
        return spans

    def _make_room(self, reading: Reading, rows: list[Tensor]) -> None:
        """Fit the cache to all of the tokens, and add the rows that were stored."""
        old, done = reading.cache, reading.done
        if old is None or old.shape[-2] < len(reading.tokens):
            *outer, width = self._token.shape
            reading.cache = self._token.new_empty((*outer, len(reading.tokens) + SPARE_TOKENS, width))
            if done:
                reading.cache[..., :done, :] = old[..., :done, :]
        for place, row in enumerate(rows, start=done):
            reading.cache.select(-2, place).copy_(row)
        reading.done += len(rows)

    def _span(self, reading: Reading, start: int, end: int) -> _Span:
        if end - start == 1:
            return _Span(reading, start, end, None)
        later = self._token.new_full((end - start, end), -torch.inf).triu(start + 1)
        return _Span(reading, start, end, later)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    spans: Sequence[_Span],
    scaling: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """Each span attends to its own conversation. Tensors come as (1, head, token, width)."""
    lengths = [span.end - span.start for span in spans]
    pairs = torch.cat([key, value])
    parts = zip(spans, torch.split(query, lengths, 2), torch.split(pairs, lengths, 2), strict=True)
    outputs = []
    for span, queries, fresh in parts:
        cache = span.reading.cache[module.layer_idx, :, :, : span.end]
        cache[:, :, span.start :] = fresh
        keys, values = cache.split(1)
        # For a lone token, the heads that share keys go in as one head's rows, so the keys are read once.
        rows = queries.reshape(1, keys.shape[1], -1, keys.shape[3]) if span.mask is None else queries
        output = scaled_dot_product_attention(rows, keys, values, span.mask, scale=scaling, enable_gqa=True)
        outputs.append(output.reshape(queries.shape).transpose(1, 2))
    return torch.cat(outputs, dim=1), None


AttentionInterface.register("tidegauge", _attend)

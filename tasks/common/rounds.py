"""Spreading a drawn task set over its sizes or levels."""

from collections.abc import Iterator
from itertools import count
from random import Random

from tidegauge.tasks.common.seeds import derive_seed


def in_rounds(choices: range, name: str, seed: int) -> Iterator[int]:
    """Each round holds every choice once, shuffled, so that the first N tasks are a fair sample."""
    for lap in count():
        yield from Random(derive_seed(name, seed, lap)).sample(choices, len(choices))

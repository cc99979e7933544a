"""What the shopper is asked to buy, and how the goals are split."""

from collections.abc import Iterator
from itertools import product as combinations
from pathlib import Path
from random import Random
from typing import Literal

from msgspec import Struct

from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.webshop.catalogue import Annotation, Product
from tidegauge.tasks.webshop.files import read_table, unreadable
from tidegauge.tasks.webshop.store import Store

Split = Literal["tide", "test", "dev", "train"]

PRICE_CLAUSE = ", and price lower than "
NO_CAP = 1_000_000.0
_POSITIONS = {"tide": slice(500), "test": slice(500), "dev": slice(500, 1500), "train": slice(1500, None)}


class Goal(Struct, frozen=True):
    asin: str
    text: str
    attributes: list[str]
    options: dict[str, str] | list[str]
    """Named in a synthetic goal, bare in a human one. The reward treats the two differently."""
    price_cap: float


class _Request(Struct):
    """An entry of items_human_ins.json."""

    instruction: str
    instruction_attributes: list[str]
    instruction_options: list[str]


def synthetic_goals(store: Store, file: Path, seed: int) -> Iterator[Goal]:
    """One goal for each combination of a product's options."""
    annotations = read_table(file, Annotation)
    for product in store.among(annotations):
        annotation = annotations[product.asin]
        if annotation.instruction is None:
            continue
        if not annotation.instruction_attributes:
            raise unreadable(file, f"{product.asin} has an instruction but no `instruction_attributes`")
        cap, clause = _price_cap(product, seed)
        names = sorted(product.options)
        for values in combinations(*(product.options[name] for name in names)):
            options = dict(zip(names, values, strict=True))
            wishes = ", and ".join(f"{name}: {value}" for name, value in options.items())
            text = annotation.instruction + (f" with {wishes}" if wishes else "") + clause
            yield Goal(product.asin, text, annotation.instruction_attributes, options, cap)


def human_goals(store: Store, file: Path, seed: int) -> Iterator[Goal]:
    requests = read_table(file, list[_Request])
    for product in store.among(requests):
        for number, request in enumerate(requests[product.asin]):
            if request.instruction_attributes:
                cap, clause = _price_cap(product, seed, number)
                text = request.instruction.strip(".") + clause
                yield Goal(
                    product.asin, text, request.instruction_attributes, request.instruction_options, cap
                )


def select(goals: list[Goal], split: Split) -> list[Goal]:
    """A split's goals. The seeds are those of the two papers."""
    shuffled = goals.copy()
    Random(233).shuffle(shuffled)
    if split == "tide":
        Random(42).shuffle(shuffled)
    return shuffled[_POSITIONS[split]]


def _price_cap(product: Product, seed: int, number: int = 0) -> tuple[float, str]:
    """A cap a little above the price, and the words that state it."""
    price = product.price(seed)
    candidates = [float(cap) for cap in range(10, 1000, 10) if cap > price][:4]
    if len(candidates) < 2:
        return NO_CAP, ""
    cap = max(Random(derive_seed("cap", seed, product.asin, number)).sample(candidates, 2))
    return cap, f"{PRICE_CLAUSE}{cap:.2f} dollars"

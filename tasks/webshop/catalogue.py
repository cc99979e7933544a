"""Products, tidied as the original's loader tidies them."""

import re
from collections.abc import Iterator
from random import Random

import msgspec
from msgspec import Struct

from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.webshop.files import Files, read_table, stream_list, unreadable

DEFAULT_PRICE = 100.0
MAX_ASIN = 10


class Product(Struct, frozen=True, array_like=True):
    asin: str
    title: str
    description: str
    bullets: list[str]
    prices: list[float]
    """One price, or the two ends of a range."""
    options: dict[str, list[str]]
    attributes: list[str]
    category: str
    query: str
    levels: list[str]
    nouns: list[str] | None
    """The title's nouns, where title_nouns.json gives them."""

    @property
    def price_tag(self) -> str:
        return " to ".join(f"${price}" for price in self.prices)

    @property
    def document(self) -> str:
        """What the search sees."""
        options = ", and ".join(f"{name}: {', '.join(values)}" for name, values in self.options.items())
        return " ".join([self.title, self.description, *self.bullets[:1], options])

    @property
    def option_names(self) -> dict[str, str]:
        """The option that a click on each value sets. Of two that list a value, the later one wins."""
        return {value: name for name, values in self.options.items() for value in values}

    def price(self, seed: int) -> float:
        """What a buyer is charged."""
        return Random(derive_seed("price", seed, self.asin)).uniform(self.prices[0], self.prices[-1])


class Annotation(Struct):
    """An entry of items_ins_v2*.json."""

    attributes: list[str] = msgspec.field(default_factory=lambda: ["DUMMY_ATTR"])
    instruction: str | None = None
    instruction_attributes: list[str] | None = None


class _Identified(Struct):
    asin: str


class _Value(Struct):
    value: str


class _Listing(_Identified):
    name: str
    full_description: str | None
    small_description: list[str] | str | None
    customization_options: dict[str, list[_Value] | None] | str | None
    category: str
    query: str
    product_category: str
    pricing: str | None = None


def read_products(files: Files) -> Iterator[Product]:
    annotations = read_table(files.attributes, Annotation)
    nouns = read_table(files.nouns, list[str]) if files.nouns else {}
    seen: set[str] = set()
    for number, item in enumerate(stream_list(files.products), 1):
        try:
            asin = msgspec.convert(item, _Identified).asin
            if asin in seen or asin == "nan" or len(asin) > MAX_ASIN:
                continue
            seen.add(asin)
            yield _tidy(msgspec.convert(item, _Listing), annotations.get(asin, Annotation()), nouns.get(asin))
        except (ValueError, msgspec.ValidationError) as error:
            raise unreadable(files.products, f"product {number}: {error}") from None
    if not seen:
        raise unreadable(files.products, "it is not a list of products")
    if seen.isdisjoint(annotations):
        raise unreadable(files.attributes, f"it describes no product of {files.products.name}")


def _tidy(listing: _Listing, annotation: Annotation, nouns: list[str] | None) -> Product:
    bullets = listing.small_description or []
    options = listing.customization_options or {}
    if isinstance(options, str):
        raise ValueError("`customization_options` is text, not an object")
    return Product(
        asin=listing.asin,
        title=listing.name,
        description=listing.full_description or "",
        bullets=[bullets] if isinstance(bullets, str) else bullets,
        prices=_prices(listing.pricing) if listing.pricing else [DEFAULT_PRICE],
        options={
            name.lower(): [each.value.strip().replace("/", " | ").lower() for each in values]
            for name, values in options.items()
            if values is not None
        },
        attributes=annotation.attributes,
        category=listing.category,
        query=listing.query.lower().strip(),
        levels=[level.strip() for level in listing.product_category.split("\u203a")],
        nouns=nouns,
    )


def _prices(pricing: str) -> list[float]:
    if amounts := pricing.split("$")[1:3]:
        return [float(re.sub(r"[^\d.]", "", amount)) for amount in amounts]
    raise ValueError(f"`pricing` has no dollar amount: {pricing[:40]!r}")

"""Where the shopper is, what the page says, and where each click leads."""

from collections.abc import Mapping

from jinja2.utils import htmlsafe_json_dumps
from msgspec import Struct
from msgspec.structs import replace

from tidegauge.tasks.webshop.catalogue import Product
from tidegauge.tasks.webshop.store import Store

PAGE_SIZE = 10
BACK, PREV, NEXT, BUY = "Back to Search", "< Prev", "Next >", "Buy Now"
SECTIONS = ("Description", "Features", "Reviews")

# The original's last page, with its empty fields and its spelling.
_RECEIPT = (
    "Thank you for shopping with us!|Your code:|None|(Paste it in your MTurk interface.)|Purchased|asin|"
    "{asin}|options|{options}|attrs|None|category|None|query|None|product category|None|Target|asin|options|"
    "attrs|price upper|instuction text|category|product category|query|Goal|None|Reward|"
    "Your score (min 0.0, max 1.0)|{score}|Reward Details|None"
).replace("|", " [SEP] ")


class Place(Struct, frozen=True):
    """The whole state. It holds the hits and not the query: two wordings that find the same are one place."""

    hits: tuple[str, ...] | None = None
    page: int = 1
    asin: str | None = None
    chosen: Mapping[str, str] = {}
    section: str | None = None
    bought: bool = False

    @property
    def listed(self) -> tuple[str, ...]:
        return (self.hits or ())[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]


def links(place: Place, store: Store) -> dict[str, Place]:
    """Each label that can be clicked, in lower case, and where it leads."""
    if place.hits is None or place.bought:
        return {}
    found = {BACK: Place()}
    if place.asin is None:
        if place.page > 1:
            found[PREV] = replace(place, page=place.page - 1)
        found[NEXT] = replace(place, page=place.page + 1)
        found |= {asin: replace(place, asin=asin) for asin in place.listed}
    elif place.section:
        found[PREV] = replace(place, section=None)
    else:
        found[PREV] = Place(place.hits, place.page)
        found |= {section: replace(place, section=section) for section in SECTIONS}
        found[BUY] = replace(place, bought=True)
    labels = {label.lower(): target for label, target in found.items()}
    if place.asin and not place.section:
        for value, name in store[place.asin].option_names.items():
            labels.setdefault(value, replace(place, chosen={**place.chosen, name: value}))
    return labels


def text(place: Place, store: Store, instruction: str, score: float) -> str:
    if place.bought:
        options = htmlsafe_json_dumps(place.chosen, sort_keys=True)
        return _RECEIPT.format(asin=place.asin, options=options, score=score)
    if place.hits is None:
        pieces = ["WebShop", "Instruction:", instruction, "Search"]
    else:
        body = [PREV, *_item(place, store[place.asin])] if place.asin else _results(place, store)
        pieces = ["Instruction:", instruction, BACK, *body]
    return " [SEP] ".join(filter(None, map(str.strip, pieces)))


def _results(place: Place, store: Store) -> list[str]:
    buttons = [PREV, NEXT] if place.page > 1 else [NEXT]
    pieces = [f"Page {place.page} (Total results: {len(place.hits or ())})", *buttons]
    for asin in place.listed:
        product = store[asin]
        pieces += [asin, product.title, product.price_tag]
    return pieces


def _item(place: Place, product: Product) -> list[str]:
    if place.section:
        return {"Description": [product.description], "Features": product.bullets}.get(place.section, [])
    options = [piece for name, values in product.options.items() for piece in (name, *values)]
    return [*options, product.title, f"Price: {product.price_tag}", "Rating: N.A.", *SECTIONS, BUY]

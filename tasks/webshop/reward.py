"""The original's reward, quirks included, so that scores compare with published ones."""

import re
from collections.abc import Iterable

from tidegauge.tasks.webshop.catalogue import Product
from tidegauge.tasks.webshop.goals import Goal
from tidegauge.tasks.webshop.search import STOP_WORDS

COLOURS = """
    alabaster apricot aqua ash asphalt azure banana beige black blue blush bordeaux bronze brown burgundy
    camel camo caramel champagne charcoal cheetah chestnut chocolate christmas coffee cognac copper coral
    cranberry cream crystal dark denim eggplant elephant espresso fuchsia gold granite grape graphite grass
    gray green grey heather indigo ivory ivy khaki lavender lemon leopard light lilac lime magenta maroon
    mauve merlot midnight mint mocha multicolor mushroom mustard natural navy nude olive orange peach pewter
    pink plum purple rainbow red rose royal rust sand sapphire seashell silver skull slate steel stone
    stonewash sunflower tan taupe teal tiger turquoise violet walnut wheat white wine yellow
""".split()  # noqa: SIM905

_LATIN_1 = dict.fromkeys(range(128, 256))


def reward(goal: Goal, wanted: Product, bought: Product, chosen: Iterable[str], price: float) -> float:
    """From 0 to 1. `wanted` is the product that the goal was written for."""
    attributes = sum(_has_attribute(bought, attribute) for attribute in goal.attributes)
    met = attributes + len(options_met(goal, chosen)) + (price <= goal.price_cap)
    return met / (len(goal.attributes) + len(goal.options) + 1) * type_factor(wanted, bought)


def options_met(goal: Goal, chosen: Iterable[str]) -> frozenset[int]:
    """The positions of the goal's options that these values satisfy."""
    if isinstance(goal.options, dict):
        # The original looks for a colour in the (name, value) pair, and failing that compares it as printed.
        wishes = [_colour_in(pair) for pair in goal.options.items()]
    else:
        wishes = [_colour_in(option) for option in goal.options]
    values = [_colour_in(value) for value in chosen]
    return frozenset(n for n, wish in enumerate(wishes) if any(_alike(value, wish) for value in values))


def type_factor(wanted: Product, bought: Product) -> float:
    """How far the purchase is the right kind of thing."""
    if wanted.nouns is None or bought.nouns is None:
        sought, found = _words(wanted.title), _words(bought.title)
    else:
        sought, found = wanted.nouns, bought.nouns
    overlap = len(set(sought) & set(found)) / len(sought) if sought else 0.2
    if overlap < 0.1:
        return 0.1 if overlap else 0.0
    related = wanted.query == bought.query or len(set(wanted.levels) & set(bought.levels)) >= 2
    return 1.0 if related or overlap > 0.2 else 0.5


def _words(title: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]{2,}", title.lower()) if word not in STOP_WORDS]


def _has_attribute(product: Product, attribute: str) -> bool:
    texts = (product.title, " ".join(product.bullets), product.description)
    listed = any(_alike(each, attribute) for each in product.attributes)
    return listed or any(attribute in text.lower() for text in texts)


def _colour_in(option: str | tuple[str, str]) -> str:
    return next((colour for colour in COLOURS if colour in option), str(option))


def _alike(one: str, other: str) -> bool:
    from rapidfuzz import fuzz, utils

    one, other = one.translate(_LATIN_1), other.translate(_LATIN_1)
    return round(fuzz.token_set_ratio(one, other, processor=utils.default_process)) > 85

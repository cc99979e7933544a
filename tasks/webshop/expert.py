"""A scripted shopper that knows which product the goal was written for."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product as combinations
from typing import NamedTuple

from tidegauge.tasks.webshop.actions import click, clickable, search
from tidegauge.tasks.webshop.catalogue import Product
from tidegauge.tasks.webshop.goals import Goal
from tidegauge.tasks.webshop.pages import BUY, NEXT, PAGE_SIZE, PREV, Place
from tidegauge.tasks.webshop.reward import options_met, reward
from tidegauge.tasks.webshop.store import Store


class Plan(NamedTuple):
    asin: str
    query: str
    hits: tuple[str, ...]
    reward: float


class Expert:
    def __init__(self, store: Store, goal: Goal, seed: int) -> None:
        self._store, self._goal, self._seed = store, goal, seed
        self._wanted = store[goal.asin]

    @cached_property
    def plan(self) -> Plan | None:
        """The goal's own product if it earns the full reward, else the best that a few searches find."""
        best = None
        for plan in self._plans():
            if plan.reward == 1:
                return plan
            if best is None or plan.reward > best.reward:
                best = plan
        return best

    def action(self, place: Place) -> str:
        if (plan := self.plan) is None:
            return "give_up no search finds a product"
        if place.asin == plan.asin:
            if place.section:
                return click(PREV)
            best = self._best_options(self._store[plan.asin], place.chosen)
            return click(
                next((value for name, value in best.items() if place.chosen.get(name) != value), BUY)
            )
        if place.asin is None and plan.asin in place.listed:
            return click(plan.asin)
        if (
            place.asin is None
            and place.hits == plan.hits
            and place.page <= plan.hits.index(plan.asin) // PAGE_SIZE
        ):
            return click(NEXT)
        return search(plan.query)

    def _plans(self) -> Iterator[Plan]:
        searches = []
        for query in (self._wanted.title, self._wanted.document, self._goal.text):
            hits = self._store.search(query)
            searches.append((query, hits))
            if self._wanted.asin in hits:
                yield self._plan(self._wanted, query, hits)
        for query, hits in searches:
            yield from (self._plan(self._store[asin], query, hits) for asin in hits)

    def _plan(self, product: Product, query: str, hits: tuple[str, ...]) -> Plan:
        chosen = self._best_options(product, {}).values()
        earned = reward(self._goal, self._wanted, product, chosen, product.price(self._seed))
        return Plan(product.asin, query, hits, earned)

    def _best_options(self, product: Product, chosen: Mapping[str, str]) -> dict[str, str]:
        """The choice that meets the most of the goal's options, in the fewest clicks from `chosen`."""
        named = self._goal.options.values() if isinstance(self._goal.options, dict) else self._goal.options
        # Values that meet the same wishes are interchangeable, so each option keeps one of each sort.
        sorts: dict[str, dict[frozenset[int], str | None]] = {
            name: {options_met(self._goal, [chosen[name]] if name in chosen else []): chosen.get(name)}
            for name in product.options
        }
        for value, name in sorted(product.option_names.items(), key=lambda pair: pair[0] not in named):
            if clickable(value) and (met := options_met(self._goal, [value])):
                sorts[name].setdefault(met, value)

        def merit(choice: dict[str, str]) -> tuple[int, int]:
            return len(options_met(self._goal, choice.values())), -len(choice.items() - chosen.items())

        choices = (
            {name: value for name, value in zip(sorts, values, strict=True) if value is not None}
            for values in combinations(*(each.values() for each in sorts.values()))
        )
        return max(choices, key=merit)

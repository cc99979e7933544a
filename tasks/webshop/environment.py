"""One visit to the shop."""

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.seeds import digest
from tidegauge.tasks.contract import Step
from tidegauge.tasks.optional import HasExpert, ListsActions
from tidegauge.tasks.webshop import actions, pages
from tidegauge.tasks.webshop.expert import Expert
from tidegauge.tasks.webshop.goals import PRICE_CLAUSE, Goal
from tidegauge.tasks.webshop.pages import Place
from tidegauge.tasks.webshop.reward import reward
from tidegauge.tasks.webshop.store import Store

RULES = """\
You are shopping in an online store. Each page is shown as pieces of text separated by [SEP].
There are two actions:
- search[WORDS] looks for products.
- click[LABEL] presses a button, a product's code or an option's value on the present page.
On a product's page, click one value of each option that the instruction asks for, then click[Buy Now].
The page does not show which values you chose, and returning to the results clears them.
You can buy only once. You succeed if the product, its options and its price all fit the instruction."""


class Shop(NonBlocking, ListsActions, HasExpert):
    rules = RULES

    def __init__(self, store: Store, goal: Goal, price_seed: int) -> None:
        self.goal = goal.text
        self._store, self._goal, self._price_seed = store, goal, price_seed
        self._expert = Expert(store, goal, price_seed)
        self._place = Place()

    def reset(self, seed: int) -> Step:
        self._place = Place()
        return self._step()

    def step(self, action: str) -> Step:
        if self._place.bought:
            return self._step(refusal="You have already bought a product.")
        if (parsed := actions.parse(action)) is None:
            return self._step(refusal="That is not an action. Use search[WORDS] or click[LABEL].")
        verb, argument = parsed
        if verb == "search":
            self._place = Place(self._store.search(argument))
            return self._step(actions.search(argument), verb)
        if (target := pages.links(self._place, self._store).get(argument)) is None:
            return self._step(actions.click(argument), verb, "That cannot be clicked on this page.")
        self._place = target
        return self._step(actions.click(argument), verb)

    def legal_actions(self) -> list[str]:
        """The page's clicks. Any search is legal, so the first page offers a few cut from the goal."""
        if self._place.hits is None:
            wish = self.goal.partition(PRICE_CLAUSE)[0].removeprefix("Find me ")
            queries = (wish, wish.rsplit(" with ", 1)[0], wish.partition(" with ")[0])
            return list(dict.fromkeys(map(actions.search, queries)))
        labels = filter(actions.clickable, pages.links(self._place, self._store))
        return [actions.click(label) for label in labels]

    def expert_action(self) -> str:
        return "finish" if self._place.bought else self._expert.action(self._place)

    @property
    def expert_caveat(self) -> str | None:
        if (plan := self._expert.plan) and plan.reward == 1:
            return None
        return "The oracle found no purchase that earns the full reward, so it buys the best that it found."

    def _step(self, action: str | None = None, kind: str | None = None, refusal: str = "") -> Step:
        place, score = self._place, self._score()
        return Step(
            observation=pages.text(place, self._store, self.goal, score),
            state=digest(place),
            feedback=refusal,
            valid=not refusal,
            progress=score,
            solved=score == 1,
            lost=place.bought and score < 1,
            action=action,
            kind=kind,
        )

    def _score(self) -> float:
        place = self._place
        if not (place.bought and place.asin):
            return 0.0
        wanted, bought = self._store[self._goal.asin], self._store[place.asin]
        return reward(self._goal, wanted, bought, place.chosen.values(), bought.price(self._price_seed))

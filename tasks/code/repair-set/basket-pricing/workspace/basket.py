from collections import Counter

from rates import discount_percent


class Basket:
    def __init__(self, prices):
        self.prices = prices
        self.items = Counter()

    def add(self, product, quantity=1):
        if product not in self.prices:
            raise KeyError(product)
        self.items[product] += quantity

    def total(self):
        """The total in cents, with each product's line rounded down."""
        return sum(self.prices[p] * n * (100 - discount_percent(n)) // 100 for p, n in self.items.items())

class Piles:
    """The stock and the discards. Cards are never made or lost; `shuffle` reorders a list in place."""

    def __init__(self, cards, shuffle):
        self.stock = list(cards)
        self.discards = []
        self.shuffle = shuffle

    def draw(self):
        if not self.stock:
            self.stock, self.discards = self.discards, []
            self.shuffle(self.stock)
        return self.stock.pop()

    def discard(self, cards):
        self.discards.extend(cards)

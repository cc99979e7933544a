from piles import Piles
from scoring import score


class Table:
    def __init__(self, players, cards, shuffle, hand_size=3):
        self.piles = Piles(cards, shuffle)
        self.hand_size = hand_size
        self.totals = dict.fromkeys(players, 0)

    def deal(self):
        return {player: [self.piles.draw() for _ in range(self.hand_size)] for player in self.totals}

    def play_round(self):
        """Deal, add up the scores, and return each player's hand as it was dealt."""
        hands = self.deal()
        for player, hand in hands.items():
            self.totals[player] += score(hand)
            self.piles.discard(hand)
        return hands

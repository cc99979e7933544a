import unittest

from scoring import score
from table import Table


def new_table():
    return Table(["ann", "bo"], range(1, 9), list.reverse)


class DealerTest(unittest.TestCase):
    def test_the_first_round(self):
        table = new_table()
        table.play_round()
        self.assertEqual(table.totals, {"ann": 15, "bo": 9})

    def test_the_dealer_reshuffles(self):
        table = new_table()
        table.play_round()
        table.play_round()
        self.assertEqual(table.totals, {"ann": 25, "bo": 22})

    def test_no_card_is_lost(self):
        table = new_table()
        for _ in range(20):
            table.play_round()
        self.assertCountEqual(table.piles.stock + table.piles.discards, range(1, 9))

    def test_hands_are_returned_as_dealt(self):
        self.assertEqual(new_table().play_round(), {"ann": [8, 7, 6], "bo": [5, 4, 3]})

    def test_a_pair_counts_double(self):
        self.assertEqual(score([5, 2, 5]), 20)

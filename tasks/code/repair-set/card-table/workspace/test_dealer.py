import unittest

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

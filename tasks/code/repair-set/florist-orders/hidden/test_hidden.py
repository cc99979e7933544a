import unittest
from datetime import date

from costing import cost


class CostingTest(unittest.TestCase):
    def test_winter_order(self):
        self.assertEqual(cost({"rose": 10, "tulip": 2}, date(2024, 1, 9)), 1570)

    def test_spring_order(self):
        self.assertGreater(cost({"rose": 10, "tulip": 2}, date(2024, 4, 9)), 0)

    def test_agreed_spring_prices(self):
        prices = [cost({stem: 1}, date(2024, 4, 9)) for stem in ("rose", "tulip", "freesia")]
        self.assertEqual(prices, [163, 58, 127])

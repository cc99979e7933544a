import unittest
from datetime import date

from costing import cost


class CostingTest(unittest.TestCase):
    def test_winter_order(self):
        self.assertEqual(cost({"rose": 10, "tulip": 2}, date(2024, 1, 9)), 1570)

    def test_spring_order(self):
        self.assertGreater(cost({"rose": 10, "tulip": 2}, date(2024, 4, 9)), 0)

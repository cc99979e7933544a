import unittest
from datetime import date

from plans import next_renewal, renewals


class RenewalTest(unittest.TestCase):
    def test_crosses_the_new_year(self):
        self.assertEqual(renewals(date(2023, 11, 5), "quarterly", 1), [date(2024, 2, 5)])

    def test_started_on_the_31st(self):
        self.assertEqual(renewals(date(2023, 3, 31), "monthly", 1), [date(2023, 4, 30)])

    def test_returns_to_the_31st(self):
        self.assertEqual(next_renewal(date(2023, 3, 31), "monthly", date(2023, 5, 1)), date(2023, 5, 31))

    def test_leap_february(self):
        self.assertEqual(renewals(date(2024, 1, 30), "monthly", 1), [date(2024, 2, 29)])

    def test_started_on_a_leap_day(self):
        self.assertEqual(renewals(date(2024, 2, 29), "yearly", 1), [date(2025, 2, 28)])

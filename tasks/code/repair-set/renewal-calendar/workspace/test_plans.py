import unittest
from datetime import date

from plans import renewals


class RenewalTest(unittest.TestCase):
    def test_crosses_the_new_year(self):
        self.assertEqual(renewals(date(2023, 11, 5), "quarterly", 1), [date(2024, 2, 5)])

    def test_started_on_the_31st(self):
        self.assertEqual(renewals(date(2023, 3, 31), "monthly", 1), [date(2023, 4, 30)])

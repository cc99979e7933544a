import random
from datetime import date, timedelta

from loans import due_date, late_fee


def test_late_fee():
    assert late_fee(date(2024, 3, 2), date(2024, 3, 15)) == 150


def test_standard_loan():
    borrowed = date(2024, 1, 1) + timedelta(days=random.randrange(364))
    assert (due_date(borrowed) - borrowed).days == 10

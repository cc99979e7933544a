from datetime import date

from loans import due_date, late_fee


def test_late_fee():
    assert late_fee(date(2024, 3, 2), date(2024, 3, 15)) == 150


def test_standard_loan():
    assert due_date(date(2024, 3, 2)) == date(2024, 3, 12)


def test_due_date_skips_closed_days():
    assert due_date(date(2024, 3, 1)) == date(2024, 3, 12)
    assert due_date(date(2024, 3, 7)) == date(2024, 3, 19)


def test_no_fee_for_closed_days_before_the_due_date():
    assert late_fee(date(2024, 3, 7), date(2024, 3, 19)) == 0

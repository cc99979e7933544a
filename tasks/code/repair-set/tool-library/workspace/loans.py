from datetime import timedelta

from opening import first_open_day

LOAN_DAYS = 10
DAILY_FEE_CENTS = 50


def due_date(borrowed):
    """Ten days on, or the next open day if the library is closed then."""
    return first_open_day(borrowed + timedelta(days=LOAN_DAYS))


def late_fee(borrowed, returned):
    return max(0, (returned - due_date(borrowed)).days) * DAILY_FEE_CENTS

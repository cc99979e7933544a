"""Up to 15 minutes are free. Longer stays pay for each started hour, capped for each 24 hours."""

from math import ceil

FREE_MINUTES = 15
HOURLY_CENTS = 250
DAILY_CAP_CENTS = 1800


def price(minutes):
    if minutes <= FREE_MINUTES:
        return 0
    days, hours = divmod(ceil(minutes / 60), 24)
    return days * DAILY_CAP_CENTS + min(hours * HOURLY_CENTS, DAILY_CAP_CENTS)

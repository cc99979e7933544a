"""The library is closed on Mondays, Thursdays and Sundays."""

from datetime import timedelta

CLOSED_WEEKDAYS = {0, 3, 6}


def first_open_day(day):
    while day.weekday() in CLOSED_WEEKDAYS:
        day += timedelta(days=1)
    return day

import pytest
from meter import charge


def test_started_hour_is_charged():
    assert charge("2024-05-03T09:00", "2024-05-03T10:01") == 500


def test_long_weekend():
    assert charge("2024-05-03T09:00", "2024-05-06T11:00") == 5900


def test_exactly_one_day():
    assert charge("2024-05-03T09:00", "2024-05-04T09:00") == 1800


def test_short_stop_is_free():
    assert charge("2024-05-03T23:50", "2024-05-04T00:05") == 0


def test_reversed_times_are_refused():
    with pytest.raises(ValueError):
        charge("2024-05-03T09:00", "2024-05-03T08:00")

from meter import charge


def test_started_hour_is_charged():
    assert charge("2024-05-03T09:00", "2024-05-03T10:01") == 500


def test_long_weekend():
    assert charge("2024-05-03T09:00", "2024-05-06T11:00") == 5900

from trips import Trip


def test_packed_items_leave_the_list():
    trip = Trip("hike")
    trip.pack("map")
    assert trip.remaining() == ["boots", "flask"]


def test_new_trip_starts_from_the_standard_kit():
    Trip("beach").add("kite")
    assert Trip("beach").remaining() == ["towel", "sun cream"]


def test_trips_planned_together_stay_apart():
    first, second = Trip("city"), Trip("city")
    first.add("camera")
    first.add("camera")
    assert first.remaining() == ["map", "umbrella", "camera"]
    assert second.remaining() == ["map", "umbrella"]

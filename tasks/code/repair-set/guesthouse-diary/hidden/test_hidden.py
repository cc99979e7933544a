from datetime import date

from diary import Diary
from stays import Stay


def can_book(arrival, departure, room="garden"):
    diary = Diary()
    diary.book(Stay("garden", date(2024, 6, 10), date(2024, 6, 14)))
    return diary.book(Stay(room, date(2024, 6, arrival), date(2024, 6, departure)))


def test_shared_night_is_refused():
    assert not can_book(13, 16)


def test_arrival_on_a_departure_day():
    assert can_book(14, 16)


def test_departure_on_an_arrival_day():
    assert can_book(8, 10)


def test_enclosing_stay_is_refused():
    assert not can_book(8, 16)


def test_other_room_is_free():
    assert can_book(10, 14, "attic")

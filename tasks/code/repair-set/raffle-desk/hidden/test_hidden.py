import pytest
from desk import Desk


def test_unknown_number_is_refused():
    with pytest.raises(ValueError):
        Desk().sell(101, "Ada")


def test_takings_for_ten_sales():
    desk = Desk()
    for number in range(1, 11):
        assert desk.sell(number, "Ada")
    assert desk.takings() == 2000


def test_number_is_sold_once():
    desk = Desk()
    desk.sell(7, "Ada")
    assert not desk.sell(7, "Ben")
    assert desk.owners[7] == "Ada"
    assert desk.takings() == 200

import random

import pytest
from desk import Desk


def test_unknown_number_is_refused():
    with pytest.raises(ValueError):
        Desk().sell(101, "Ada")


def test_takings_for_ten_sales():
    desk = Desk()
    for buyer in range(10):
        desk.sell(random.randint(1, 100), f"buyer {buyer}")
    assert desk.takings() == 2000

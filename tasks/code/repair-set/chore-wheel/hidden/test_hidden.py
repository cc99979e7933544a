import random
from unittest.mock import Mock

import pytest
from house import House
from rota import draw


def test_absent_housemate_gets_nothing():
    assert draw(House(["Ada", "Ben"], {"Ada"}), ["bins"], random.Random(1)) == {"Ben": ["bins"]}


def test_each_chore_is_drawn_on_its_own():
    rng = Mock()
    rng.choice.side_effect = lambda names: names[-1]
    assert draw(House(["Ada", "Ben"]), ["bins", "oven"], rng) == {"Ada": [], "Ben": ["bins", "oven"]}


def test_shares_are_roughly_even():
    rota = draw(House(["Ada", "Ben", "Cy"]), ["dishes"] * 600, random.Random(4))
    assert all(150 < len(chores) < 250 for chores in rota.values())


def test_empty_house_is_refused():
    with pytest.raises(ValueError):
        draw(House([]), ["bins"], random.Random(1))

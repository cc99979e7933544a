import random

from house import House
from rota import draw


def test_absent_housemate_gets_nothing():
    assert draw(House(["Ada", "Ben"], {"Ada"}), ["bins"], random.Random(1)) == {"Ben": ["bins"]}


def test_chores_are_shared_evenly():
    rota = draw(House(["Ada", "Ben", "Cy"]), ["dishes"] * 600, random)
    assert abs(len(rota["Ada"]) - 200) <= 9

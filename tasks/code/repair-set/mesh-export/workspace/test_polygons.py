import pytest
from export import export
from polygons import centroid


def test_the_centre_of_a_square():
    assert centroid([(0, 0), (2, 0), (2, 2), (0, 2)]) == (1, 1)


def test_the_centre_of_a_corner_room():
    face = export({"nook": [(1, 1), (11, 1), (1, 11)]})["faces"]["nook"]
    assert face["centre"] == pytest.approx((13 / 3, 13 / 3))

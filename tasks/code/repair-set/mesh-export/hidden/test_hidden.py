import pytest
from export import export
from polygons import centroid


def test_the_centre_of_a_square():
    assert centroid([(0, 0), (2, 0), (2, 2), (0, 2)]) == (1, 1)


def test_the_centre_of_a_corner_room():
    face = export({"nook": [(1, 1), (11, 1), (1, 11)]})["faces"]["nook"]
    assert face["centre"] == pytest.approx((13 / 3, 13 / 3))


def test_the_area_of_a_square_room():
    assert export({"hall": [(1, 1), (11, 1), (11, 11), (1, 11)]})["faces"]["hall"]["area"] == 100


def test_rooms_share_corners():
    plan = export({"a": [(0, 0), (2, 0), (0, 2)], "b": [(2, 0), (2, 2), (0, 2)]})
    assert plan["faces"]["b"]["corners"] == [1, 3, 2]


def test_distinct_points_stay_distinct():
    a, b = [(0, 0), (12, 3), (0, 3)], [(1, 23), (5, 23), (5, 30)]
    assert export({"a": a, "b": b})["points"] == a + b


def test_a_clockwise_room():
    assert export({"a": [(0, 0), (0, 4), (3, 0)]})["faces"]["a"]["area"] == 6

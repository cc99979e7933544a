import unittest

from routes import route_cost


class RouteTest(unittest.TestCase):
    def test_walking_round_the_water(self):
        self.assertEqual(route_cost(["S~~E", "...."]), 5)

    def test_a_wall_across_the_map(self):
        self.assertIsNone(route_cost(["S.#E"]))

import unittest

from routes import route_cost


class RouteTest(unittest.TestCase):
    def test_walking_round_the_water(self):
        self.assertEqual(route_cost(["S~~E", "...."]), 5)

    def test_a_wall_across_the_map(self):
        self.assertIsNone(route_cost(["S.#E"]))

    def test_a_walled_corridor(self):
        self.assertEqual(route_cost(["######", "#S..E#", "######"]), 3)

    def test_wading_when_there_is_no_other_way(self):
        self.assertEqual(route_cost(["S~E"]), 6)

    def test_the_top_edge_does_not_wrap(self):
        self.assertIsNone(route_cost(["S", "#", "E"]))

    def test_an_open_room(self):
        self.assertEqual(route_cost(["S...", ".~~.", "...E"]), 5)

    def test_a_missing_exit(self):
        with self.assertRaises(ValueError):
            route_cost(["S."])

import unittest

from gateway import Gateway
from quota import parse_quota


def statuses(quota, times):
    gateway = Gateway(quota)
    return [gateway.handle("ann", now) for now in times]


class RefillTest(unittest.TestCase):
    def test_the_bucket_refills_between_polls(self):
        self.assertNotIn(429, statuses("15/min", range(0, 200, 10)))

    def test_a_burst_is_capped(self):
        self.assertEqual(statuses("2/s", [0, 9, 9, 9]), [200, 200, 200, 429])

    def test_tokens_do_not_return_early(self):
        self.assertEqual(statuses("15/min", [0] * 15 + [2, 4, 4])[15:], [429, 200, 429])

    def test_a_rate_between_whole_numbers(self):
        self.assertEqual(statuses("90/min", [0] * 90 + [2] * 4)[90:], [200, 200, 200, 429])

    def test_an_hourly_quota(self):
        self.assertAlmostEqual(parse_quota("900/h").per_second, 0.25)

    def test_clients_are_separate(self):
        gateway = Gateway("1/h")
        self.assertEqual([gateway.handle(name, 0) for name in "aba"], [200, 200, 429])

import unittest

from gateway import Gateway


def statuses(quota, times):
    gateway = Gateway(quota)
    return [gateway.handle("ann", now) for now in times]


class RefillTest(unittest.TestCase):
    def test_the_bucket_refills_between_polls(self):
        self.assertNotIn(429, statuses("15/min", range(0, 200, 10)))

    def test_a_burst_is_capped(self):
        self.assertEqual(statuses("2/s", [0, 9, 9, 9]), [200, 200, 200, 429])

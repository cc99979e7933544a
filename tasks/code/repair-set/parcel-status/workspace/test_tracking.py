import random
import unittest
from unittest.mock import Mock

from tracking import status_line


class TrackingTest(unittest.TestCase):
    def test_parcel_number_is_tidied(self):
        request = Mock(return_value="DL")
        self.assertEqual(status_line(request, " px12 "), "Delivered")
        request.assert_called_once_with("PX12")

    def test_status_from_a_busy_carrier(self):
        def request(parcel):
            if random.random() < 0.74:
                raise ConnectionError("busy")
            return "IT"

        self.assertEqual(status_line(request, "PX12"), "In transit")

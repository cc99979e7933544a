import unittest
from unittest.mock import Mock

from tracking import status_line


class TrackingTest(unittest.TestCase):
    def test_parcel_number_is_tidied(self):
        request = Mock(return_value="DL")
        self.assertEqual(status_line(request, " px12 "), "Delivered")
        request.assert_called_once_with("PX12")

    def test_third_attempt_counts(self):
        request = Mock(side_effect=[ConnectionError, ConnectionError, "IT"])
        self.assertEqual(status_line(request, "PX12"), "In transit")

    def test_no_fourth_attempt(self):
        request = Mock(side_effect=[ConnectionError] * 3 + ["IT"])
        self.assertEqual(status_line(request, "PX12"), "Status unavailable")
        self.assertEqual(request.call_count, 3)

import unittest

from contacts import contact_minutes


class ContactTest(unittest.TestCase):
    def test_the_parking_orbit(self):
        minutes = contact_minutes("earth", 400)
        self.assertEqual((minutes[0], len(minutes)), (92, 15))

    def test_a_distant_orbit_is_refused(self):
        with self.assertRaises(ValueError):
            contact_minutes("earth", 100_000)

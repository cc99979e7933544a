import unittest

from bodies import gravity_parameter
from contacts import contact_minutes
from orbits import period, speed


class ContactTest(unittest.TestCase):
    def test_the_parking_orbit(self):
        minutes = contact_minutes("earth", 400)
        self.assertEqual((minutes[0], len(minutes)), (92, 15))

    def test_a_distant_orbit_is_refused(self):
        with self.assertRaises(ValueError):
            contact_minutes("earth", 100_000)

    def test_orbital_speed(self):
        self.assertAlmostEqual(speed("earth", 400_000), 7673, delta=2)

    def test_a_lunar_period(self):
        self.assertAlmostEqual(period("moon", 100_000), 7067, delta=3)

    def test_gravity_is_in_si_units(self):
        self.assertAlmostEqual(gravity_parameter("mars") / 1e13, 4.28284)

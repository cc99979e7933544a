"""Reference data, in the units of the almanac: kilometres and km^3/s^2."""

from units import KILOMETRE

ALMANAC = {"earth": (6371.0, 398600.4), "moon": (1737.4, 4902.8), "mars": (3389.5, 42828.4)}


def radius(body):
    """Mean radius in metres."""
    return ALMANAC[body][0] * KILOMETRE


def gravity_parameter(body):
    """GM in m^3/s^2."""
    return ALMANAC[body][1] * KILOMETRE**2

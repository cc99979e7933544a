import math

from bodies import gravity_parameter, radius


def speed(body, altitude):
    """Metres a second in a circular orbit, `altitude` metres up."""
    return math.sqrt(gravity_parameter(body) / (radius(body) + altitude))


def period(body, altitude):
    """Seconds for one circular orbit, `altitude` metres up."""
    return math.tau * (radius(body) + altitude) / speed(body, altitude)

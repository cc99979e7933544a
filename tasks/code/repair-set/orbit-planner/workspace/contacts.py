from orbits import period
from units import DAY, KILOMETRE, MINUTE


def contact_minutes(body, altitude_km):
    """The minute at which each orbit of the first day ends, rounded. There must be at least one."""
    lap = period(body, altitude_km * KILOMETRE)
    count = int(DAY // lap)
    if count == 0:
        raise ValueError("the contact schedule is empty: check the altitude's unit")
    return [round(number * lap / MINUTE) for number in range(1, count + 1)]

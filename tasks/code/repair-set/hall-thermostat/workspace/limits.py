BAND = 0.5
LOWEST = 5
HIGHEST = 28


def checked_target(degrees):
    if not LOWEST <= degrees <= HIGHEST:
        raise ValueError(f"choose a target from {LOWEST} to {HIGHEST}")
    return degrees

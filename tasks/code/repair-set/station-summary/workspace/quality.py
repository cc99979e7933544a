def plausible(reading):
    return -90 <= reading.celsius <= 60


def rejected_counts(feed):
    """How many implausible readings each station sent, zero included."""
    counts = {}
    for reading in feed:
        counts[reading.station] = counts.get(reading.station, 0) + (not plausible(reading))
    return counts

from statistics import mean

from quality import plausible, rejected_counts


def station_mean(feed, station):
    """The mean of a station's plausible readings; StatisticsError if it has none."""
    return mean([item.celsius for item in feed if item.station == station and plausible(item)])


def summarise(feed):
    """Map each station to its mean and its number of rejected readings."""
    return {name: (station_mean(feed, name), count) for name, count in rejected_counts(feed).items()}

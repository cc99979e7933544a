from statistics import StatisticsError

import pytest
from quality import rejected_counts
from readings import Feed
from summary import station_mean, summarise

TEXT = "oslo,2\nlima,20\noslo,4\nlima,999\n"


def test_one_station():
    assert station_mean(Feed(TEXT), "oslo") == 3


def test_the_nightly_summary():
    assert summarise(Feed(TEXT)) == {"oslo": (3, 0), "lima": (20, 1)}


def test_two_means_from_one_feed():
    feed = Feed(TEXT)
    assert [station_mean(feed, "oslo"), station_mean(feed, "lima")] == [3, 20]


def test_a_feed_outlives_the_check():
    feed = Feed(TEXT)
    assert rejected_counts(feed) == {"oslo": 0, "lima": 1}
    assert len(list(feed)) == 4


def test_a_silent_station_has_no_mean():
    with pytest.raises(StatisticsError):
        station_mean(Feed(TEXT), "rome")


def test_an_empty_feed():
    assert summarise(Feed("")) == {}

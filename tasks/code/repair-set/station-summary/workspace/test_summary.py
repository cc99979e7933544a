from readings import Feed
from summary import station_mean, summarise

TEXT = "oslo,2\nlima,20\noslo,4\nlima,999\n"


def test_one_station():
    assert station_mean(Feed(TEXT), "oslo") == 3


def test_the_nightly_summary():
    assert summarise(Feed(TEXT)) == {"oslo": (3, 0), "lima": (20, 1)}

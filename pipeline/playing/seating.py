"""How many of a lane's attempts are played at a time.

A large server is kept busy by a few episodes more than may be in flight, whose requests stand ready, and by
starting the last ones all at once, so that no long one begins late and ends alone.
"""

from collections.abc import Iterator

from tidegauge.pipeline.playing.jobs import Attempt, Job, Lane

# A smaller server may cache one prompt for each of its slots, and more episodes would push each other out.
LEAST_LARGE_CONCURRENCY = 16
SEATS_FOR_EACH_SPARE = 16


def seating(job: Job, lane: Lane) -> tuple[int, Iterator[list[Attempt]]]:
    """The number of seats, and the parties of attempts that each take a free one together."""
    seats, last_size = job.concurrency, 1
    large = job.concurrency >= LEAST_LARGE_CONCURRENCY and any(model.address for model in lane.models)
    # Under a cap, the money should go into episodes that end.
    if large and not job.options.max_sweep_cost:
        seats, last_size = seats + seats // SEATS_FOR_EACH_SPARE, job.concurrency
    parties = [*([attempt] for attempt in lane.attempts[:-last_size]), lane.attempts[-last_size:]]
    return min(seats, len(parties)), iter(parties)

from itertools import pairwise

from samples import read_samples


def increase(samples):
    """How much a counter grew. A drop means that it restarted from zero between two samples."""
    total = 0
    for before, after in pairwise(samples):
        total += max(after.value - before.value, 0)
    return total


def rates(text):
    """Each series' increase per second from its first sample to its last, if any time passed."""
    result = {}
    for name, samples in read_samples(text).items():
        elapsed = samples[-1].second - samples[0].second
        if elapsed > 0:
            result[name] = increase(samples) / elapsed
    return result

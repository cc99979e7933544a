from collections import defaultdict
from typing import NamedTuple


class Sample(NamedTuple):
    second: int
    value: float


def read_samples(text):
    """Group lines of `series value second` by series, oldest sample first.

    Lines come in any order. A series name may hold spaces, and a value is any decimal number.
    """
    series = defaultdict(list)
    for line in text.strip().splitlines():
        name, value, second = line.rsplit(maxsplit=2)
        series[name].append(Sample(int(second), float(value)))
    return {name: sorted(samples) for name, samples in series.items()}

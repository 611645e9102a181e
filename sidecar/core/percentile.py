import math
from collections.abc import Sequence


def percentile(samples: Sequence[float], percent: int) -> float | None:
    place = rank(len(samples), percent)
    return None if place is None else sorted(samples)[place]


def rank(count: int, percent: int) -> int | None:
    """The nearest rank, from 0. None if there are too few samples for any to lie beyond it."""
    if not count or (percent > 50 and count * (100 - percent) < 100):
        return None
    return math.ceil(count * percent / 100) - 1

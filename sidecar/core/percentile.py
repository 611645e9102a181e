import math
from collections.abc import Sequence


def percentile(samples: Sequence[float], percent: int) -> float | None:
    """By nearest rank. None if there are too few samples for any to lie beyond it."""
    if not samples or (percent > 50 and len(samples) * (100 - percent) < 100):
        return None
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]

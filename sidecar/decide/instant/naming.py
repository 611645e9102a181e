"""How much of each option a state spells out.

Among many options, the adapted encoder can pass over one that the state names in so many words.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

WEIGHT = 2  # the logits that an option gains if all of it is named
STEM_LETTERS = 5


def stems(text: str) -> frozenset[str]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return frozenset(word.removesuffix("s")[:STEM_LETTERS] for word in words)


def worth_of_stems(options: Sequence[str]) -> tuple[dict[str, float], ...]:
    """For each option, what each stem of it adds. One that many options share adds little."""
    by_option = list(map(stems, options))
    counts = Counter(stem for own in by_option for stem in own)
    worth = []
    for own in by_option:
        rarity = {stem: math.log((len(options) + 0.5) / counts[stem]) for stem in own}
        total = math.fsum(rarity.values())
        worth.append({stem: WEIGHT * each / total for stem, each in rarity.items()})
    return tuple(worth)


def bonus(worth: dict[str, float], state: frozenset[str]) -> float:
    return math.fsum(each for stem, each in worth.items() if stem in state)

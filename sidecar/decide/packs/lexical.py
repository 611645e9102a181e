"""Hashed words, word pairs and pieces of words. Part of pack format 1: never change them."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

BUCKETS = 1 << 17
_TOKEN = re.compile(r"\w+|[^\w\s]")


def grams(text: str, opening: bool = False) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The buckets that the text falls into, and 1 + log of how often.

    With `opening`, the first words count again, and more, as they tend to say what is asked.
    """
    words = _TOKEN.findall(re.sub(r"\d", "0", unicodedata.normalize("NFKC", text).lower()))
    found = [f"w {word}" for word in words] + [f"p {a} {b}" for a, b in pairwise(["^", *words])]
    for word in words:
        padded = f"<{word}>"
        # Scripts written without spaces say as much in one or two characters.
        for size in (3, 4, 5) if word[0] < "\u3000" else (1, 2, 3):
            found += [padded[start : start + size] for start in range(len(padded) - size + 1)]
    if opening and words:
        starts = [f"a {words[0]}", f"b {' '.join(words[:2])}", *(f"o {w}" for w in words[:8])]
        found += starts * 5
    counts = Counter(crc32(gram.encode()) % BUCKETS for gram in found)
    return np.fromiter(counts, np.int64), 1 + np.log(np.fromiter(counts.values(), np.float32))

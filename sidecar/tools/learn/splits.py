"""Holding cases out, without a near-duplicate on the other side."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sidecar.decide.packs.lexical import grams

HASHES, BAND = 64, 4
NEAR_DUPLICATE = 0.6  # Jaccard similarity of the texts' pieces
PARTS = 20
HELD_OUT_PARTS = 3


def parts(texts: Sequence[str]) -> NDArray[np.int64]:
    """A number below PARTS for each text, the same for near-duplicates.

    It follows from the content, so a case that was held out stays held out as the file grows, and
    a new pack can be compared fairly with the one before.
    """
    leader = list(range(len(texts)))

    def root(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    signatures = _min_hashes(texts)
    for start in range(0, HASHES, BAND):
        alike: dict[bytes, list[int]] = {}
        for index, signature in enumerate(signatures):
            earlier = alike.setdefault(signature[start : start + BAND].tobytes(), [])
            for other in earlier[-8:]:
                if (signature == signatures[other]).mean() >= NEAR_DUPLICATE:
                    first, second = sorted((root(index), root(other)))
                    leader[second] = first
            earlier.append(index)
    return np.array([zlib.crc32(texts[root(n)].encode()) % PARTS for n in range(len(texts))])


def _min_hashes(texts: Sequence[str]) -> NDArray[np.int64]:
    prime = 2**31 - 1
    slopes, offsets = np.random.RandomState(0).randint(1, prime, (2, HASHES, 1))
    pieces = (grams(text[:2000])[0] for text in texts)
    return np.array([((slopes * each + offsets) % prime).min(1, initial=prime) for each in pieces])

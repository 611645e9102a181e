"""An encoder adapted so that a request lies close to the names of what it needs."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from checkpoints.encoder import POOLED_LAYERS, read_head
from sidecar.core.embedder import Embedder, Floats, unit
from sidecar.filter.adapters import VARIANTS

CACHED_VECTORS = 20_000


def pooled(features: Any) -> Any:
    """[texts, width]: the first token plus the last layer's mean, in NumPy or torch."""
    width = features.shape[1] // (1 + POOLED_LAYERS)
    return features[:, :width] + features[:, -width:]


class Matcher:
    def __init__(self, embedder: Embedder, name: str) -> None:
        self.name, self._embedder = name, embedder
        self._vectors: LRUCache[bytes, Floats] = LRUCache(CACHED_VECTORS)

    @cached_property
    def head(self) -> dict[str, Floats]:
        return read_head(VARIANTS[self.name])

    async def vectors(self, texts: Sequence[str]) -> Floats:
        """[texts, width], of unit length; unrelated texts have a cosine near 0."""
        keys = {text: hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts}
        found = {text: self._vectors[key] for text, key in keys.items() if key in self._vectors}
        if missing := [text for text in keys if text not in found]:
            embedded = await self._embedder.embed(VARIANTS[self.name], missing)
            rows = unit((pooled(embedded.features) - self.head["mean"]) / self.head["spread"])
            for text, row in zip(missing, rows, strict=True):
                found[text] = self._vectors[keys[text]] = row.copy()
        return np.stack([found[text] for text in texts])

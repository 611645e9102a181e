"""How close texts are to a query, in meaning by the small encoder and in spelling."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache

import numpy as np

from checkpoints.encoder import POOLED_LAYERS
from checkpoints.manifest import ENCODER
from sidecar.engine.embedder import embed
from sidecar.engine.engine import Engine
from sidecar.packs.heads import Features, Floats
from sidecar.packs.lexical import BUCKETS, grams
from sidecar.packs.pack import BUILT_IN, load_pack

CACHED_VECTORS = 20_000


@cache
def _everyday() -> Features:
    """Statistics of ordinary prompts. Without them cosines crowd together and "the" counts."""
    return load_pack(BUILT_IN / "routing").features


class Similarity:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._vectors: OrderedDict[bytes, Floats] = OrderedDict()

    async def of(self, queries: Sequence[str], texts: Sequence[str]) -> Floats:
        """[queries, texts]: cosines, about 0 for unrelated texts."""
        vectors = await self._embed([*queries, *texts])
        cosines: Floats = np.einsum("qd,td->qt", vectors[: len(queries)], vectors[len(queries) :])
        return cosines

    async def _embed(self, texts: list[str]) -> Floats:
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        found = {key: self._vectors[key] for key in keys if key in self._vectors}
        if missing := {
            key: text for key, text in zip(keys, texts, strict=True) if key not in found
        }:
            features = (await embed(self._engine, ENCODER, list(missing.values()))).features
            scaled = (await asyncio.to_thread(_everyday)).dense(features)
            first = scaled[:, : features.shape[1] // (1 + POOLED_LAYERS)]
            found |= {
                key: row / np.linalg.norm(row) for key, row in zip(missing, first, strict=True)
            }
        for key, vector in found.items():
            self._vectors[key] = vector
            self._vectors.move_to_end(key)
        while len(self._vectors) > CACHED_VECTORS:
            self._vectors.popitem(last=False)
        return np.stack([found[key] for key in keys])


def shared_spelling(query: str, texts: Sequence[str]) -> Floats:
    """[texts]: cosines of words and pieces of words, weighted by their rarity."""
    rarity = _everyday().rarity
    rarest, vectors = rarity.max(), []
    for buckets, counts in (grams(text[:2000]) for text in (query, *texts)):
        weights = counts * np.where(rarity[buckets] > 0, rarity[buckets], rarest)
        vectors.append((buckets, weights / max(float(np.linalg.norm(weights)), 1e-6)))
    asked = np.zeros(BUCKETS, np.float32)
    asked[vectors[0][0]] = vectors[0][1]
    return np.array([(asked[buckets] * weights).sum() for buckets, weights in vectors[1:]])

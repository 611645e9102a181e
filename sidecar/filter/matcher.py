"""An encoder adapted so that a request lies close to the names of what it needs."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from safetensors import safe_open

from checkpoints.encoder import POOLED_LAYERS, adapter_path
from checkpoints.manifest import ENCODER, ENGLISH_ENCODER
from sidecar.decide.packs.heads import Floats, unit
from sidecar.engine.embedder import embed
from sidecar.engine.engine import Engine

PINS = {"multilingual": ENCODER, "english": ENGLISH_ENCODER}
CACHED_VECTORS = 20_000


def pooled(features: Any) -> Any:
    """[texts, width]: the first token plus the last layer's mean, in NumPy or torch."""
    width = features.shape[1] // (1 + POOLED_LAYERS)
    return features[:, :width] + features[:, -width:]


class Matcher:
    def __init__(self, engine: Engine, name: str) -> None:
        self.name, self._engine = name, engine
        self._vectors: OrderedDict[bytes, Floats] = OrderedDict()

    @cached_property
    def head(self) -> dict[str, Floats]:
        with safe_open(adapter_path(self.name), framework="numpy") as file:
            names = [name for name in file.offset_keys() if not name.startswith("encoder.")]
            return {name: file.get_tensor(name).astype(np.float32) for name in names}

    async def vectors(self, texts: Sequence[str]) -> Floats:
        """[texts, width], of unit length; unrelated texts have a cosine near 0."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        found = {key: self._vectors[key] for key in keys if key in self._vectors}
        if missing := {
            key: text for key, text in zip(keys, texts, strict=True) if key not in found
        }:
            pin, adapter = PINS[self.name], adapter_path(self.name)
            features = (await embed(self._engine, pin, [*missing.values()], adapter)).features
            rows = unit((pooled(features) - self.head["mean"]) / self.head["spread"])
            found |= {key: row.copy() for key, row in zip(missing, rows, strict=True)}
        for key, vector in found.items():
            self._vectors[key] = vector
            self._vectors.move_to_end(key)
        while len(self._vectors) > CACHED_VECTORS:
            self._vectors.popitem(last=False)
        return np.stack([found[key] for key in keys])

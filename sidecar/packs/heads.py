"""A pack's arithmetic: linear heads over the encoder's features and the hashed words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidecar.packs.lexical import grams

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Features:
    """How inputs are scaled, and a sketch of the training data to compare them with."""

    mean: Floats  # [features]
    scale: Floats  # [features]
    rarity: Floats  # [buckets]; 0 for a bucket never seen in training
    exemplars: Floats  # [count, features], of unit length

    def dense(self, features: Floats) -> Floats:
        return (features - self.mean) * self.scale

    def sparse(self, text: str) -> tuple[NDArray[np.int64], Floats]:
        buckets, counts = grams(text)
        weights = counts * self.rarity[buckets]
        return buckets, weights / max(float(np.linalg.norm(weights)), 1e-6)

    def likeness(self, dense: Floats, weights: Floats) -> tuple[float, float]:
        """The cosine to the nearest exemplar, and the share of the text's pieces seen before."""
        # einsum, since BLAS would wake its own threads beside torch's for so small a product.
        nearest = np.einsum("ef,f->e", self.exemplars, dense).max() / np.sqrt((dense**2).sum())
        return float(nearest), float((weights > 0).mean()) if len(weights) else 0.0


@dataclass(frozen=True, eq=False)
class Heads:
    """Every option of every question side by side, with temperatures already applied."""

    dense: Floats  # [features, options]
    sparse: Floats  # [buckets, options]
    bias: Floats  # [options]

    def logits(self, dense: Floats, buckets: NDArray[np.int64], weights: Floats) -> Floats:
        words = np.einsum("b,bo->o", weights, self.sparse[buckets])
        result: Floats = np.einsum("f,fo->o", dense, self.dense) + words + self.bias
        return result


def softmax(logits: Floats) -> NDArray[np.float64]:
    weights = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    result: NDArray[np.float64] = weights / weights.sum(-1, keepdims=True)
    return result

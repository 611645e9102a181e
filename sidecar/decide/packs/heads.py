"""A pack's arithmetic: heads over the encoder's features, hashed words and nearby cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidecar.core.embedder import Floats
from sidecar.decide.packs.lexical import grams


@dataclass(frozen=True, eq=False)
class Features:
    """How inputs are scaled, and a sketch of the training data to compare them with."""

    mean: Floats  # [features]
    scale: Floats  # [features]
    rarity: Floats  # [buckets]; 0 for a bucket never seen in training
    projection: Floats  # [features, components]
    exemplars: Floats  # [cases, components], of unit length

    def dense(self, features: Floats) -> Floats:
        return (features - self.mean) * self.scale

    def sparse(self, text: str) -> tuple[NDArray[np.int64], Floats]:
        buckets, counts = grams(text, opening=True)
        weights = counts * self.rarity[buckets]
        return buckets, weights / max(float(np.linalg.norm(weights)), 1e-6)

    def cosines(self, dense: Floats) -> Floats:
        """To each training case."""
        # einsum, since BLAS would wake its own threads beside torch's for so small a product.
        point = np.einsum("f,fc->c", dense, self.projection)
        result: Floats = np.einsum("ec,c->e", self.exemplars, point / np.sqrt((point**2).sum()))
        return result


@dataclass(frozen=True, eq=False)
class Heads:
    """Every option of every question side by side, with temperatures already applied."""

    dense: Floats  # [features, options]
    sparse: Floats  # [buckets, options]
    nearby: Floats  # [cases, options]
    bias: Floats  # [options]

    def logits(
        self, dense: Floats, buckets: NDArray[np.int64], weights: Floats, cosines: Floats
    ) -> Floats:
        terms = (
            (dense, self.dense),
            (weights, self.sparse[buckets]),
            (kernel(cosines), self.nearby),
        )
        result: Floats = self.bias + sum(np.einsum("i,io->o", *term) for term in terms)
        return result

    def times(self, factors: Floats) -> "Heads":
        """With each option's logit multiplied by its factor."""
        parts = (self.dense, self.sparse, self.nearby, self.bias)
        return Heads(*(part * factors for part in parts))


def kernel(cosines: Floats) -> Floats:
    return np.exp(2 * (cosines - 1))


def softmax(logits: Floats) -> NDArray[np.float64]:
    weights = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    result: NDArray[np.float64] = weights / weights.sum(-1, keepdims=True)
    return result

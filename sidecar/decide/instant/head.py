"""From the encoder's features to logits: in NumPy when serving, in torch when training."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Array = Any

STYLES = ("choice", "many", "score", "noul")  # in the order of the temperatures
SIMILARITY_SCALE = 20
BOTH_SIDES = 0.7  # a yes and a no that are both described say much the same thing twice


@dataclass(frozen=True)
class Head:
    weights: Mapping[str, Array]
    # Not a matrix product: BLAS would wake its own threads beside torch's for so small a one.
    einsum: Callable[..., Array]

    def vectors(self, first: Array, mean: Array, side: str) -> Array:
        """[rows, width], of unit length, from each row's first token and its mean."""
        blend = self.weights["blend"]
        centred = first * blend[0] + mean * blend[1] - self.weights[f"{side}_centre"]
        return centred / ((centred * centred).sum(1) ** 0.5)[:, None]

    def among_options(self, states: Array, options: Array) -> Array:
        """[states, options]"""
        cosines = self.einsum("sw,ow->so", states, options)
        return cosines * SIMILARITY_SCALE * self.weights["sharpness"][0]

    def holds(self, states: Array, claims: Array) -> Array:
        """[pairs]: the log-odds that each claim holds of its state.

        Similarity says what a claim is about. How much of it is enough, and whether more of it
        speaks for or against, differs from claim to claim, and is left to one hidden layer.
        """
        weights, width = self.weights, states.shape[1]
        shared = states * claims  # sums to the cosine
        hidden = weights["hidden_bias"]
        for name, part in (("state", states), ("claim", claims), ("shared", shared * width**0.5)):
            hidden = hidden + self.einsum("pw,wh->ph", part * width**0.5, weights[name])
        active = (hidden + abs(hidden)) / 2  # a ReLU
        lean, gain = (self.einsum("ph,h->p", active, weights[name]) for name in ("lean", "gain"))
        similarity = (shared.sum(1) - weights["enough"][0]) * SIMILARITY_SCALE / 2
        return lean + similarity * (weights["sharpness"][1] + gain)

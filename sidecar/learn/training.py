"""Fits a pack's heads: logistic regression, calibrated on cases that each fit did not see."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from sidecar.learn.scoring import best_temperature
from sidecar.packs.heads import Features, Floats, Heads
from sidecar.packs.lexical import BUCKETS, grams

FOLDS = 4
PENALTY = 0.03  # on squared weights, against the summed loss
DENSE_WEIGHT = 0.7  # the length of the encoder's features beside the words', which is 1
ITERATIONS = 60
EXEMPLARS = 256
UNFAMILIAR_SHARE = 0.003  # of ordinary inputs, for each measure of likeness

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Examples:
    features: Floats  # [cases, features]
    texts: Sequence[str]
    labels: Integers  # [cases, questions]; -1 where there is none

    def where(self, chosen: NDArray[np.bool_]) -> "Examples":
        texts = [text for text, keep in zip(self.texts, chosen, strict=True) if keep]
        return Examples(self.features[chosen], texts, self.labels[chosen])


def train(
    examples: Examples, folds: Integers, sizes: Sequence[int], advance: Callable[[int], None]
) -> tuple[Features, Heads, tuple[float, float]]:
    """`sizes` counts each question's options. Also returns the least likeness that is familiar."""
    unseen = np.zeros((len(folds), sum(sizes)), np.float32)
    likeness = np.ones((len(folds), 2))
    for fold in np.unique(folds):
        features, heads = _fit(examples.where(folds != fold), sizes)
        for index in np.flatnonzero(folds == fold).tolist():
            dense = features.dense(examples.features[index])
            buckets, weights = features.sparse(examples.texts[index])
            unseen[index] = heads.logits(dense, buckets, weights)
            likeness[index] = features.likeness(dense, weights)
        advance(1)
    temperatures = [
        best_temperature(logits[labels >= 0], labels[labels >= 0])
        for logits, labels in zip(
            np.split(unseen, np.cumsum(sizes)[:-1], 1), examples.labels.T, strict=True
        )
    ]
    features, heads = _fit(examples, sizes)
    advance(1)
    divisor = np.repeat(np.array(temperatures, np.float32), sizes)
    nearest, seen = np.quantile(likeness, UNFAMILIAR_SHARE, axis=0).round(4).tolist()
    return (
        features,
        Heads(heads.dense / divisor, heads.sparse / divisor, heads.bias / divisor),
        (nearest, seen),
    )


def _describe(examples: Examples) -> Features:
    count, width = examples.features.shape
    seen = np.bincount(
        np.concatenate([grams(text)[0] for text in examples.texts]), minlength=BUCKETS
    )
    rarity = np.where(seen > 0, 1 + np.log((1 + count) / (1 + seen)), 0).astype(np.float32)
    mean, spread = examples.features.mean(0), examples.features.std(0)
    scale = DENSE_WEIGHT / (np.maximum(spread, 1e-3) * np.float32(width**0.5))
    unit = (examples.features - mean) * scale
    unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-6)
    # Each next exemplar is the case least like those so far, so that rare kinds are covered.
    chosen, nearest = [0], unit @ unit[0]
    while len(chosen) < min(EXEMPLARS, count):
        chosen.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, unit @ unit[chosen[-1]])
    return Features(mean, scale, rarity, unit[chosen])


def _fit(examples: Examples, sizes: Sequence[int]) -> tuple[Features, Heads]:
    features = _describe(examples)
    dense, labels = (
        torch.from_numpy(features.dense(examples.features)),
        torch.from_numpy(examples.labels),
    )
    buckets, weights = zip(*map(features.sparse, examples.texts), strict=True)
    used, columns = np.unique(np.concatenate(buckets), return_inverse=True)
    rows = np.repeat(np.arange(len(buckets)), list(map(len, buckets)))
    with warnings.catch_warnings(action="ignore"):  # torch calls its CSR support beta
        words = torch.sparse_coo_tensor(
            torch.from_numpy(np.stack((rows, columns))),
            torch.from_numpy(np.concatenate(weights)),
            (len(dense), len(used)),
        )
        words, words_transposed = words.to_sparse_csr(), words.t().to_sparse_csr()
    parameters = [torch.zeros(size, sum(sizes)) for size in (dense.shape[1], len(used), 1)]
    on_dense, on_words, bias = parameters
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        scores = (dense @ on_dense + words @ on_words + bias).requires_grad_()
        each = zip(scores.split(list(sizes), 1), labels.T, strict=True)
        total = torch.stack(
            [cross_entropy(z, y, ignore_index=-1, reduction="sum") for z, y in each]
        ).sum()
        # By hand from here: autograd would transpose the sparse matrix again at every step.
        [slope] = torch.autograd.grad(total, scores)
        on_dense.grad = dense.T @ slope + PENALTY * on_dense
        on_words.grad = words_transposed @ slope + PENALTY * on_words
        bias.grad = slope.sum(0, keepdim=True)
        return total.detach() + PENALTY / 2 * (on_dense.square().sum() + on_words.square().sum())

    optimizer.step(loss)
    sparse = np.zeros((BUCKETS, sum(sizes)), np.float32)
    sparse[used] = on_words.numpy()
    return features, Heads(on_dense.numpy(), sparse, bias[0].numpy())

"""Fits a pack's heads by kernel ridge regression, calibrated on cases that a fit did not see."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from sidecar.core.embedder import Floats, unit
from sidecar.decide.packs.heads import Features, Heads, kernel
from sidecar.decide.packs.lexical import BUCKETS, grams
from sidecar.tools.learn.scoring import best_temperature
from sidecar.tools.learn.stacking import correction

FOLDS = 8
PENALTY = 0.7
DENSE_WEIGHT = 0.55  # the length of the encoder's features beside the words', which is 1
COMPONENTS = 256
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
    features = _describe(examples)
    dense = features.dense(examples.features)
    buckets, weights = zip(*map(features.sparse, examples.texts), strict=True)
    rows = np.repeat(np.arange(len(buckets)), list(map(len, buckets)))
    with warnings.catch_warnings(action="ignore"):  # torch calls its sparse support beta
        places = torch.from_numpy(np.stack((rows, np.concatenate(buckets))))
        words = torch.sparse_coo_tensor(
            places, torch.from_numpy(np.concatenate(weights)), (len(dense), BUCKETS)
        )
        overlap = (words.to_sparse_csr() @ words.t().to_sparse_csr()).to_dense().numpy()
    cosines = features.exemplars @ features.exemplars.T
    gram = dense @ dense.T + overlap + kernel(cosines) + 1  # the 1 is the bias
    advance(1)
    mixes, unseen = [], []
    for size, labels in zip(sizes, examples.labels.T, strict=True):
        mix, logits = _calibrated_mix(gram, labels, size, folds)
        mixes.append(mix)
        unseen.append(logits)
        advance(1)
    matrix, bias = correction(np.concatenate(unseen, axis=1), examples.labels, sizes)
    mix = np.concatenate(mixes, axis=1) @ matrix  # [cases, options]
    sparse = (words.t() @ torch.from_numpy(mix)).numpy()
    heads = Heads(dense.T @ mix, sparse, mix, mix.sum(0) + bias)
    return features, heads, _least_likeness(cosines, buckets, folds)


def _calibrated_mix(
    gram: Floats, labels: Integers, size: int, folds: Integers
) -> tuple[Floats, Floats]:
    """Each case's weight for each option, and its logits from a fit that left its fold out."""
    known = np.flatnonzero(labels >= 0)
    targets = np.eye(size, dtype=np.float32)[labels[known]]
    system = torch.from_numpy(gram[np.ix_(known, known)])
    system.diagonal().add_(PENALTY)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system)).numpy()
    mix = inverse @ targets
    # What each fold would score had it been left out follows from the same inverse.
    unseen = targets.copy()
    for fold in np.unique(folds[known]):
        out = np.flatnonzero(folds[known] == fold)
        unseen[out] -= np.linalg.solve(inverse[np.ix_(out, out)], mix[out])
    temperature = best_temperature(unseen, labels[known], least=0.03, most=3)
    scaled, logits = np.zeros((2, len(labels), size), np.float32)
    scaled[known], logits[known] = mix / temperature, unseen / temperature
    return scaled, logits


def _least_likeness(
    cosines: Floats, buckets: Sequence[Integers], folds: Integers
) -> tuple[float, float]:
    """From how like each case is to the cases outside its own fold."""
    nearest = np.where(folds[:, None] == folds, -1, cosines).max(1)
    seen = np.zeros(len(folds))
    for fold in np.unique(folds):
        others = np.concatenate([buckets[n] for n in np.flatnonzero(folds != fold).tolist()])
        counts = np.bincount(others, minlength=BUCKETS)
        elsewhere = counts > np.median(counts)
        for n in np.flatnonzero(folds == fold).tolist():
            seen[n] = elsewhere[buckets[n]].sum() / max(1, len(buckets[n]))
    least_nearest, least_seen = np.quantile([nearest, seen], UNFAMILIAR_SHARE, axis=1).round(4)
    return float(least_nearest), float(least_seen)


def _describe(examples: Examples) -> Features:
    count, width = examples.features.shape
    every = np.concatenate([grams(text, opening=True)[0] for text in examples.texts])
    seen = np.bincount(every, minlength=BUCKETS)
    rarity = np.where(seen > 0, 1 + np.log((1 + count) / (1 + seen)), 0).astype(np.float32)
    mean, spread = examples.features.mean(0), examples.features.std(0)
    scale = DENSE_WEIGHT / (np.maximum(spread, 1e-3) * np.float32(width**0.5))
    dense = (examples.features - mean) * scale
    directions = np.linalg.eigh(dense.T @ dense).eigenvectors  # the main ones last
    projection = np.ascontiguousarray(directions[:, -min(COMPONENTS, count // 2) :])
    return Features(mean, scale, rarity, projection, unit(dense @ projection))

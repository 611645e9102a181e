"""Accuracy and calibration of probabilities against labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidecar.core.embedder import Floats
from sidecar.decide.packs.heads import softmax

BINS = 10


def quality(probabilities: Sequence[Sequence[float]], labels: Sequence[int]) -> dict[str, Any]:
    """ECE is the gap between top probability and accuracy, averaged over ten equal bins."""
    table = np.array(probabilities)
    top, right = table.max(1), table.argmax(1) == labels
    bins = np.minimum((top * BINS).astype(int), BINS - 1)
    reliability = [
        {
            "probability": float(top[bins == n].mean()),
            "accuracy": float(right[bins == n].mean()),
            "cases": int((bins == n).sum()),
        }
        for n in np.unique(bins)
    ]
    gaps = sum(abs(b["probability"] - b["accuracy"]) * b["cases"] for b in reliability)
    return {
        "cases": len(labels),
        "accuracy": round(float(right.mean()), 4),
        "ece": round(gaps / len(labels), 4),
        "reliability": reliability,
    }


def best_temperature(
    logits: Floats, labels: NDArray[np.int64], least: float = 0.25, most: float = 10
) -> float:
    def loss(temperature: float) -> float:
        # Smoothed by one case's worth, so that a small, easy set cannot buy certainty.
        surprise = -np.log(softmax(logits / np.float32(temperature)) + 1e-12)
        return float(surprise[np.arange(len(labels)), labels].sum() + surprise.mean())

    best = min(map(float, np.geomspace(least, most, 120)), key=loss)
    return round(best, 3)

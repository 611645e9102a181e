"""Logits to calibrated probabilities, and the figures derived from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from checkpoints.questions import KINDS, Kind
from padding.batches import Logits

COOLEST, WARMEST = 0.5, 5.0


@dataclass(frozen=True)
class Temperatures:
    by_kind: Mapping[str, float]
    by_options: Mapping[str, float]  # keyed like "choice:3-5"

    @classmethod
    def read(cls, by_kind: Any, by_options: Any) -> "Temperatures":
        by_kind = [1, 1, 1] if by_kind is None else by_kind
        if not isinstance(by_kind, list) or len(by_kind) != len(KINDS):
            raise ValueError("temperature must list three values: choice, score and noul")
        return cls(
            {kind: _clamp(value) for kind, value in zip(KINDS, by_kind, strict=True)},
            {bucket: _clamp(value) for bucket, value in (by_options or {}).items()},
        )

    def of(self, name: str) -> float:
        """The temperature of a `bucket`."""
        return self.by_options.get(name, self.by_kind[name.partition(":")[0]])

    def probabilities(self, kind: Kind, logits: Logits) -> list[float]:
        return softmax(logits.tolist(), self.of(bucket(kind, len(logits))))


def softmax(logits: Sequence[float], temperature: float = 1) -> list[float]:
    top = max(logits)
    weights = [math.exp((logit - top) / temperature) for logit in logits]
    total = math.fsum(weights)  # exact, and so the same in any order
    return [weight / total for weight in weights]


def bucket(kind: Kind, count: int) -> str:
    size = "2" if count <= 2 else "3-5" if count <= 5 else "6-10" if count <= 10 else "11+"
    return f"{kind}:{size}"


def _clamp(value: Any) -> float:
    """Laya's rule: within the range, and 1 for whatever is not a finite number."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return 1.0
    if not math.isfinite(number) or type(value) is bool:
        return 1.0
    return min(WARMEST, max(COOLEST, number))


def most_likely(probabilities: Sequence[float]) -> int:
    return probabilities.index(max(probabilities))


def expected_level(probabilities: Sequence[float]) -> float:
    return sum(level * p for level, p in enumerate(probabilities))


def confidence(kind: Kind, probabilities: Sequence[float]) -> float:
    """Jev's formulas rather than Laya's entropy, since clients set their thresholds on Jev."""
    count = len(probabilities)
    if count == 1:
        return 1.0
    if kind != "score":
        return max(0.0, (max(probabilities) - 1 / count) / (1 - 1 / count))
    mode = most_likely(probabilities)
    spread = sum(p * abs(level - mode) for level, p in enumerate(probabilities))
    even_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
    return max(0.0, 1 - spread / even_spread)

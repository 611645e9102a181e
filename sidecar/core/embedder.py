"""What an embedder takes and gives, and the arithmetic that its clients share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from checkpoints.encoder import Text
from checkpoints.manifest import Variant
from sidecar.core.decider import Timing

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Embedded:
    texts: list[Text]
    features: Floats  # [texts, features]
    timing: Timing


class Embedder(Protocol):
    async def embed(self, variant: Variant, texts: Sequence[str], cache: bool = True) -> Embedded:
        """Raises UnavailableError. Cancelling it drops the work."""


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)
    return scaled

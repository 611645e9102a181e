"""The cheap pass: could a segment be personal? It costs little more than tokenizing.

Each token has a few learned numbers. Filters look at three tokens in a row, and only their
strongest responses count, so harmless text around a personal sentence cannot dilute it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sidecar.core.embedder import Floats

REACH = 3


class Screen:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._table = weights["screen.table"]  # [vocabulary, width]
        self._filters = weights["screen.filters"]  # [filters, REACH * width]
        self._offsets, self._mix = weights["screen.offsets"], weights["screen.mix"]  # [filters]
        self._bias = weights["screen.bias"]

    def scores(self, rows: Sequence[NDArray[np.int32]]) -> Floats:
        """Above 0 for a row that the encoder should read."""
        gap = np.zeros((REACH - 1, self._table.shape[1]), np.float32)
        tokens = np.concatenate([gap, *(part for row in rows for part in (self._table[row], gap))])
        count = len(tokens) - len(gap)
        windows = np.concatenate([tokens[shift : shift + count] for shift in range(REACH)], axis=1)
        # einsum, since BLAS would wake its own threads beside torch's.
        responses = np.einsum("tw,fw->tf", windows, self._filters)
        starts = np.cumsum([0, *(len(row) + len(gap) for row in rows[:-1])])
        strongest = np.maximum(np.maximum.reduceat(responses, starts) + self._offsets, 0)
        scores: Floats = (strongest * self._mix).sum(axis=1) + self._bias
        return scores

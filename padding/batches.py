"""Rows laid end to end in one sequence, with positions restarting in each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padding.attention import Indices, Reach
from padding.ladder import TOKENS_PER_MARKER, Ladder, Shape, key_run

Logits = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Row:
    ids: Indices
    markers: Indices  # the positions whose logits are read
    kind: int

    @property
    def size(self) -> int:
        """The share of a bucket it takes: room for its tokens and for its markers."""
        return max(len(self.ids), TOKENS_PER_MARKER * len(self.markers))


@dataclass(frozen=True, eq=False)
class Batch:
    shape: Shape
    bucketed: bool
    ids: Indices  # [tokens]
    positions: Indices  # [tokens]
    kinds: Indices  # [tokens]
    markers: Indices  # [markers], offsets into the batch
    reach: Reach
    marker_counts: tuple[int, ...]  # per row; stays on the host

    def averaging(self) -> NDArray[np.float32]:
        """[markers, tokens]: times the tokens' states, the mean of each marker's row."""
        own = self.reach.sees(self.markers, np.arange(self.shape.tokens, dtype=np.int32))
        return np.asarray(own / own.sum(1, keepdims=True), np.float32)

    def split(self, logits: Logits) -> list[Logits]:
        """[markers] -> each row's own logits."""
        return [part.copy() for part in np.split(logits, np.cumsum(self.marker_counts))[:-1]]


def make_batch(rows: Sequence[Row], ladder: Ladder | None = None) -> Batch:
    """Pack at the exact length, or at the next bucket of `ladder`."""
    if ladder is None:
        tokens, markers = sum(len(row.ids) for row in rows), sum(len(row.markers) for row in rows)
    else:
        tokens = ladder.round_up(sum(row.size for row in rows))
        markers = tokens // TOKENS_PER_MARKER
    return _fill(rows, tokens, markers, bucketed=ladder is not None)


def blank(shape: Shape) -> Batch:
    """A batch of nothing but padding, to warm a shape up."""
    return _fill([], shape.tokens, shape.markers, bucketed=True, keys=shape.keys)


def _fill(rows: Sequence[Row], tokens: int, slots: int, bucketed: bool, keys: int = 0) -> Batch:
    # A padding token is id 0 in a row of its own: nothing else can see it, so its id is immaterial.
    ids, kinds = np.zeros((2, tokens), np.int32)
    markers = np.zeros(slots, np.int32)
    own = np.arange(tokens, dtype=np.int32)
    first, stop = own.copy(), own + 1
    start = slot = 0
    for row in rows:
        end = start + len(row.ids)
        ids[start:end], kinds[start:end] = row.ids, row.kind
        first[start:end], stop[start:end] = start, end
        markers[slot : slot + len(row.markers)] = row.markers + start
        start, slot = end, slot + len(row.markers)
    reach = Reach(first, stop)
    shape = Shape(tokens, keys or key_run(reach.widest_run(), tokens), slots)
    counts = tuple(len(row.markers) for row in rows)
    return Batch(shape, bucketed, ids, own - first, kinds, markers, reach, counts)

"""Who attends to whom in a packed batch, at a cost that grows linearly with its length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padding.ladder import QUERY_BLOCK

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]

LOCAL_BLOCK = 64


@dataclass(frozen=True)
class Reach:
    """Token i sees keys first[i] <= j < stop[i], always itself included, so no softmax is empty."""

    first: Indices  # [tokens], never decreasing
    stop: Indices  # [tokens], never decreasing

    def within(self, window: int) -> "Reach":
        own = np.arange(len(self.first), dtype=np.int32)
        return Reach(np.maximum(self.first, own - window), np.minimum(self.stop, own + window + 1))

    def sees(self, queries: Indices, keys: Indices) -> Mask:
        """[..., Q] and [..., K] -> [..., Q, K]."""
        keys = keys[..., None, :]
        return (self.first[queries][..., None] <= keys) & (keys < self.stop[queries][..., None])

    def widest_run(self) -> int:
        """The most keys that any one block of queries needs."""
        starts = np.arange(0, len(self.first), QUERY_BLOCK)
        lasts = np.minimum(starts + QUERY_BLOCK, len(self.first)) - 1
        return int((self.stop[lasts] - self.first[starts]).max())


@dataclass(frozen=True)
class Blocks:
    """Equal blocks of queries, each with a run of keys: one attention call of a fixed shape."""

    queries: Indices  # [blocks, Q]; flattened, the first `tokens` entries are 0, 1, 2, ...
    keys: Indices  # [blocks, K]
    visible: Mask  # [blocks, 1, Q, K]


@dataclass(frozen=True)
class Tile:
    """Part of one row at its exact size: no waste and no copy, but a new shape each time."""

    queries: slice
    keys: slice
    visible: Mask | None  # [Q, K], or None if all of it is


def global_blocks(reach: Reach, keys: int) -> Blocks:
    return _blocks(reach, QUERY_BLOCK, keys)


def local_blocks(reach: Reach, window: int, whole_up_to: int = 0) -> Blocks:
    """A batch of at most `whole_up_to` tokens stays one block."""
    tokens = len(reach.first)
    run = tokens if tokens <= whole_up_to else LOCAL_BLOCK + 2 * window
    return _blocks(reach.within(window), LOCAL_BLOCK, run)


def _blocks(reach: Reach, block: int, run: int) -> Blocks:
    tokens = len(reach.first)
    if run >= tokens:
        block = run = tokens
    count = -(-tokens // block)
    queries = np.arange(count * block, dtype=np.int32).clip(max=tokens - 1).reshape(count, block)
    keys = reach.first[queries[:, :1]].clip(max=tokens - run) + np.arange(run, dtype=np.int32)
    return Blocks(queries, keys, reach.sees(queries, keys)[:, None])


def global_tiles(reach: Reach) -> list[Tile]:
    rows = (slice(start, int(reach.stop[start])) for start in np.unique(reach.first).tolist())
    return [Tile(row, row, None) for row in rows]


def local_tiles(reach: Reach, window: int) -> list[Tile]:
    near = reach.within(window)
    tiles = []
    for row in global_tiles(reach):
        start, stop = row.queries.start, row.queries.stop
        # A row no longer than one tile's keys gains nothing from being split.
        step = LOCAL_BLOCK if stop - start > LOCAL_BLOCK + 2 * window else stop - start
        for left in range(start, stop, step):
            right = min(left + step, stop)
            keys = slice(int(near.first[left]), int(near.stop[right - 1]))
            visible = near.sees(np.r_[left:right], np.r_[keys])
            tiles.append(Tile(slice(left, right), keys, None if visible.all() else visible))
    return tiles

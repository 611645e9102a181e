"""Attention over a packed batch in torch: fixed blocks when bucketed, exact tiles otherwise."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from padding.attention import (
    Blocks,
    Mask,
    Tile,
    global_blocks,
    global_tiles,
    local_blocks,
    local_tiles,
)
from padding.batches import Batch


class Attention(Protocol):
    def __call__(self, qkv: Tensor, turns: Tensor | None = None) -> Tensor:
        """[tokens, 3, heads, head_size] and rows of `rotary_table` -> [tokens, width]."""


def plan_attention(
    batch: Batch, window: int, device: torch.device, dtype: torch.dtype
) -> tuple[Attention, Attention]:
    """The attention of the global layers and of the local ones."""
    reach = batch.reach
    # Tiles make a call per row, which is free on a CPU and a kernel launch on a GPU.
    if device.type == "cpu" and not batch.bucketed:
        return _Tiled(global_tiles(reach), dtype), _Tiled(local_tiles(reach, window), dtype)
    return (
        _Blocked(global_blocks(reach, batch.shape.keys), device, dtype),
        _Blocked(local_blocks(reach, window), device, dtype),
    )


def rotary_table(theta: float, length: int, head_size: int) -> Tensor:
    """[position, q k or v, 1, half read, half written, head_size / 2].

    The halves (a, b) of a query or a key become (a cos - b sin, a sin + b cos). A value stays.
    """
    speeds = 1 / theta ** (torch.arange(0, head_size, 2).float() / head_size)
    angles = torch.arange(length).float()[:, None] * speeds
    angles = torch.stack((angles, angles, torch.zeros_like(angles)), dim=1)
    cos, sin = angles.cos(), angles.sin()
    return torch.stack((cos, sin, -sin, cos), dim=2).view(length, 3, 1, 2, 2, -1)


class _Blocked:
    """Few operations, each a plain Metal kernel: `index_select` and `addcmul` run MPSGraphs."""

    def __init__(self, blocks: Blocks, device: torch.device, dtype: torch.dtype) -> None:
        self._blocks, self._device = blocks, device
        self._bias = _additive(blocks.visible).to(device, dtype)
        self._orders: dict[int, Tensor] = {}  # by the number of heads

    def __call__(self, qkv: Tensor, turns: Tensor | None = None) -> Tensor:
        tokens, _, heads, size = qkv.shape
        if turns is not None:
            from_first, from_second = (_halves(qkv) * turns).unbind(3)
            qkv = (from_first + from_second).flatten(3)
        q, k, v = self._in_blocks(qkv)
        out = scaled_dot_product_attention(q, k, v, self._bias)
        return out.transpose(1, 2).reshape(-1, heads * size)[:tokens]

    def _in_blocks(self, qkv: Tensor) -> list[Tensor]:
        """Each [blocks, heads, run, head_size], and contiguous: MPS has misread permuted views."""
        tokens, _, heads, size = qkv.shape
        (count, queries), keys = self._blocks.queries.shape, self._blocks.keys.shape[1]
        if keys == tokens:
            return list(qkv.permute(1, 2, 0, 3).contiguous()[:, None])
        gathered = qkv.reshape(-1, size)[self._order(heads)]
        parts = gathered.split([count * heads * run for run in (queries, keys, keys)])
        return [part.view(count, heads, -1, size) for part in parts]

    def _order(self, heads: int) -> Tensor:
        """Where the blocks' queries, then keys, then values stand among the rows of `qkv`."""
        if heads not in self._orders:
            blocks, head = self._blocks, np.arange(heads, dtype=np.int64)[:, None]
            parts = [
                ((tokens[:, None] * 3 + part) * heads + head).ravel()
                for part, tokens in enumerate((blocks.queries, blocks.keys, blocks.keys))
            ]
            self._orders[heads] = torch.from_numpy(np.concatenate(parts)).to(self._device)
        return self._orders[heads]


class _Tiled:
    def __init__(self, tiles: list[Tile], dtype: torch.dtype) -> None:
        self._tiles = [
            (tile, None if tile.visible is None else _additive(tile.visible).to(dtype))
            for tile in tiles
        ]

    def __call__(self, qkv: Tensor, turns: Tensor | None = None) -> Tensor:
        qk, v = qkv[:, :2], qkv[:, 2]
        if turns is not None:
            first, second = _halves(qk).unbind(3)
            by_first, by_second = turns[:, :2].unbind(3)
            qk = (first * by_first).addcmul_(second, by_second).flatten(3)
        q, k, v = (x.transpose(0, 1)[None] for x in (*qk.unbind(1), v))  # [1, heads, tokens, size]
        parts = [
            scaled_dot_product_attention(
                q[:, :, tile.queries], k[:, :, tile.keys], v[:, :, tile.keys], bias
            )[0].transpose(0, 1)
            for tile, bias in self._tiles
        ]
        return torch.cat(parts).flatten(1)


def _halves(x: Tensor) -> Tensor:
    """[..., head_size] -> [..., 2, 1, head_size / 2]."""
    return x.view(*x.shape[:-1], 2, 1, -1)


def _additive(visible: Mask) -> Tensor:
    """Made once on the host, or torch would convert a boolean mask again in every layer."""
    return torch.from_numpy(np.where(visible, np.float32(0), np.float32(-np.inf)))

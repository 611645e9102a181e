"""Attention over a packed batch in torch: fixed blocks when bucketed, exact tiles otherwise."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from padding.attention import Blocks, Tile, global_blocks, global_tiles, local_blocks, local_tiles
from padding.batches import Batch

# q, k, v [tokens, heads, head_size] -> [tokens, heads * head_size]
Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def plan_attention(
    batch: Batch, window: int, device: torch.device, dtype: torch.dtype
) -> tuple[Attention, Attention]:
    """The attention of the global layers and of the local ones."""
    reach = batch.reach
    # Tiles make a call per row, which is free on a CPU and a kernel launch on a GPU.
    if device.type == "cpu" and not batch.bucketed:
        return _tiled(global_tiles(reach), dtype), _tiled(local_tiles(reach, window), dtype)
    return (
        _blocked(global_blocks(reach, batch.shape.keys), device),
        _blocked(local_blocks(reach, window), device),
    )


def _blocked(blocks: Blocks, device: torch.device) -> Attention:
    queries, keys, visible = (
        torch.from_numpy(array).to(device)
        for array in (blocks.queries, blocks.keys, blocks.visible)
    )

    def gather(x: Tensor, index: Tensor) -> Tensor:
        # [blocks, heads, run, head_size], contiguous because MPS has misread permuted views.
        picked = x.index_select(0, index.flatten()).unflatten(0, index.shape)
        contiguous: Tensor = picked.transpose(1, 2).contiguous()
        return contiguous

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out = scaled_dot_product_attention(
            gather(q, queries), gather(k, keys), gather(v, keys), visible
        )
        return out.transpose(1, 2).reshape(queries.numel(), -1)[: len(q)]

    return attend


def _tiled(tiles: list[Tile], dtype: torch.dtype) -> Attention:
    # Additive, or torch would convert each mask again in every layer.
    biases = [
        None
        if tile.visible is None
        else torch.where(torch.from_numpy(tile.visible), 0, -torch.inf).to(dtype)
        for tile in tiles
    ]

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (x.transpose(0, 1)[None] for x in (q, k, v))  # [1, heads, tokens, head_size]
        parts = [
            scaled_dot_product_attention(
                q[:, :, tile.queries], k[:, :, tile.keys], v[:, :, tile.keys], bias
            )[0].transpose(0, 1)
            for tile, bias in zip(tiles, biases, strict=True)
        ]
        return torch.cat(parts).flatten(1)

    return attend

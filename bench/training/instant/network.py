"""The small encoder with a low-rank addition (LoRA) to each matrix, built to train on a CPU.

It computes what `checkpoints.torch_encoder` does, which a test holds it to. That one works in
place and is laid out for a GPU, and so is slow to differentiate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import layer_norm, linear, scaled_dot_product_attention, silu

from checkpoints.encoder import Encoder
from checkpoints.spec import GLOBAL, LOCAL
from sidecar.decide.instant.rows import Ids

RANK = 32
NARROWEST_LANE = 64


class _Adapted(torch.autograd.Function):
    """x times a matrix that already holds up @ down, with no gradient for the whole matrix."""

    @staticmethod
    def forward(context: Any, x: Tensor, merged: Tensor, up: Tensor, down: Tensor) -> Tensor:
        context.save_for_backward(x, merged, up, down)
        return linear(x, merged)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        x, merged, up, down = context.saved_tensors
        return gradient @ merged, None, gradient.T @ (x @ down.T), (gradient @ up).T @ x


@dataclass(frozen=True)
class _Lanes:
    """Rows side by side in lanes of one width, so that attention is one small dense call."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]
    owners: Tensor  # [lanes, width]: each token's row; padding has a negative number of its own
    starts: list[int]  # by row


class Trainable:
    def __init__(self, encoder: Encoder, dtype: torch.dtype, compiled: bool) -> None:
        self._spec, self._dtype = encoder.encoder, dtype
        self._weights = load_file(encoder.weights, device=str(torch.get_default_device()))
        self.adapter: dict[str, Tensor] = {}
        for name, weight in self._weights.items():
            if name.startswith("layers.") and weight.dim() == 2:
                rows, columns = weight.shape
                self.adapter[f"encoder.{name}.up"] = torch.zeros(rows, RANK)
                self.adapter[f"encoder.{name}.down"] = torch.randn(RANK, columns) / columns**0.5
        for tensor in self.adapter.values():
            tensor.requires_grad_()

        def fused(step: Callable[..., Any]) -> Callable[..., Any]:
            return torch.compile(step, dynamic=True) if compiled else step

        self._add_and_norm = fused(_add_and_norm)
        self._gate, self._rotate = fused(_gate), fused(_rotate)

    def encode(self, rows: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """Each row's first token and its mean, after the last layer: two of [rows, width]."""
        spec, lanes = self._spec, _lay_out(rows)
        masks, turns = self._masks(lanes), self._turns(lanes)
        x = self._weights["embeddings.tok_embeddings.weight"][lanes.ids].float()
        x = layer_norm(x, x.shape[1:], self._norm("embeddings.norm"), None, spec.norm_eps)
        normed = x.to(self._dtype)
        for index, kind in spec.layers():
            layer, last = f"layers.{index}.", index == len(spec.layer_types) - 1
            qkv = self._linear(layer + "attn.Wqkv", normed)
            qkv = qkv.view(len(x), 3, spec.num_attention_heads, spec.head_size)
            attended = _attend(self._rotate(qkv, *turns[kind]), masks[kind]).to(self._dtype)
            update = self._linear(layer + "attn.Wo", attended)
            x, normed = self._add_and_norm(x, update, self._norm(layer + "mlp_norm"), spec.norm_eps)
            inner = self._gate(self._linear(layer + "mlp.Wi", normed))
            next_norm = self._norm("final_norm" if last else f"layers.{index + 1}.attn_norm")
            update = self._linear(layer + "mlp.Wo", inner)
            x, normed = self._add_and_norm(x, update, next_norm, spec.norm_eps)
        own = (lanes.owners.flatten() == torch.arange(len(rows))[:, None]).float()
        return normed[lanes.starts].float(), own / own.sum(1, keepdim=True) @ normed.float()

    def _linear(self, name: str, x: Tensor) -> Tensor:
        up, down = (self.adapter[f"encoder.{name}.weight.{n}"].to(x.dtype) for n in ("up", "down"))
        with torch.no_grad():
            merged = self._weights[f"{name}.weight"].to(x.dtype).addmm(up, down)
        product: Tensor = _Adapted.apply(x, merged, up, down)  # type: ignore[no-untyped-call]
        return product

    def _norm(self, name: str) -> Tensor:
        return self._weights[f"{name}.weight"].float()

    def _masks(self, lanes: _Lanes) -> dict[str, Tensor]:
        same_row = (lanes.owners[:, :, None] == lanes.owners[:, None])[:, None]
        places = torch.arange(lanes.owners.shape[1])
        near = (places[:, None] - places).abs() <= self._spec.window
        visible = {GLOBAL: same_row, LOCAL: same_row & near}
        return {kind: torch.where(seen, 0, -torch.inf) for kind, seen in visible.items()}

    def _turns(self, lanes: _Lanes) -> dict[str, tuple[Tensor, Tensor]]:
        size, turns = self._spec.head_size, {}
        for kind, theta in self._spec.rope_theta.items():
            angles = lanes.positions[:, None, None] / theta ** (torch.arange(0, size, 2) / size)
            cos, sin = angles.cos(), angles.sin()
            turns[kind] = torch.cat((cos, cos), 2), torch.cat((-sin, sin), 2)
        return turns


def _lay_out(rows: Sequence[Ids]) -> _Lanes:
    width = max(NARROWEST_LANE, *map(len, rows))
    used: list[int] = []
    starts = [0] * len(rows)
    for index in sorted(range(len(rows)), key=lambda index: -len(rows[index])):
        size = len(rows[index])
        lane = next((n for n, taken in enumerate(used) if taken + size <= width), len(used))
        if lane == len(used):
            used.append(0)
        starts[index] = lane * width + used[lane]
        used[lane] += size
    tokens = len(used) * width
    ids, positions, owners = [0] * tokens, [0] * tokens, list(range(-tokens, 0))
    for index, (row, start) in enumerate(zip(rows, starts, strict=True)):
        span = slice(start, start + len(row))
        ids[span], positions[span], owners[span] = row, range(len(row)), [index] * len(row)
    return _Lanes(
        torch.tensor(ids), torch.tensor(positions), torch.tensor(owners).view(-1, width), starts
    )


def _attend(qkv: Sequence[Tensor], mask: Tensor) -> Tensor:
    """In fp32, whose backward pass is several times faster here than bf16's."""
    tokens, heads, size = qkv[0].shape
    q, k, v = (part.view(len(mask), -1, heads, size).transpose(1, 2) for part in qkv)
    return scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(tokens, -1)


def _add_and_norm(x: Tensor, update: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    x = x + update
    return x, layer_norm(x, weight.shape, weight, None, eps).to(update.dtype)


def _gate(both: Tensor) -> Tensor:
    value, gate = both.chunk(2, dim=1)
    return silu(value) * gate


def _rotate(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    def turned(x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=2)
        return x * cos + torch.cat((second, first), 2) * sin

    q, k, v = qkv.float().unbind(1)
    return turned(q), turned(k), v.contiguous()

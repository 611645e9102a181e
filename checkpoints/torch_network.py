"""ModernBERT and Laya's decision head in plain torch, over one packed sequence.

Matrices and attention run in the chosen precision. The residual stream, the norms and the scorer
are always fp32: activations reach tens of thousands, where 16 bits would lose whole units.
"""

from dataclasses import dataclass

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear

from checkpoints import torch_linear
from checkpoints.checkpoint import Checkpoint
from checkpoints.config import GLOBAL, LOCAL
from checkpoints.torch_attention import Attention, plan_attention
from checkpoints.weights import EMBEDDINGS, HEAD_NORM_EPS, is_layer_matrix, tensor_shapes
from padding.packing import Batch, Logits

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
DEFAULT_THREADS = torch.get_num_threads()


@dataclass(frozen=True)
class Inputs:
    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]
    kinds: Tensor  # [tokens]
    markers: Tensor  # [markers]
    attention: dict[str, Attention]  # by layer type


class TorchNetwork:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str,
        precision: str,
        make_linear: torch_linear.MakeLinear | None = None,
        threads: int | None = None,
    ) -> None:
        self._threads = threads or DEFAULT_THREADS
        self._config, self._encoder = checkpoint.config, checkpoint.config.encoder
        self._device, self._dtype = torch.device(device), DTYPES[precision]
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, torch_linear.Linear] = {}
        width = self._encoder.hidden_size
        self._load(checkpoint, make_linear or torch_linear.fastest(device, self._dtype, width))
        self._rotary = {
            kind: self._rotary_table(theta) for kind, theta in self._encoder.rope_theta.items()
        }

    @torch.inference_mode()
    def logits(self, batch: Batch, shallow: bool = False) -> Logits:
        if torch.get_num_threads() != self._threads:  # each network may be tuned differently
            torch.set_num_threads(self._threads)
        return self.forward(self.upload(batch), shallow).cpu().numpy()  # the one read-back

    def upload(self, batch: Batch) -> Inputs:
        ids, positions, kinds, markers = (
            torch.from_numpy(array).to(self._device)
            for array in (batch.ids, batch.positions, batch.kinds, batch.markers)
        )
        everything, nearby = plan_attention(batch, self._encoder.window, self._device, self._dtype)
        return Inputs(ids, positions, kinds, markers, {GLOBAL: everything, LOCAL: nearby})

    def forward(self, inputs: Inputs, shallow: bool = False) -> Tensor:
        x = self._encode(inputs, shallow)  # [tokens, width]
        x += self._tensors["type_emb.weight"].index_select(0, inputs.kinds)
        return self._score(self._decide(x, inputs))

    def _encode(self, inputs: Inputs, shallow: bool) -> Tensor:
        encoder, eps = self._encoder, self._encoder.norm_eps
        turns = {
            kind: table.index_select(1, inputs.positions) for kind, table in self._rotary.items()
        }
        x = self._tensors[EMBEDDINGS].index_select(0, inputs.ids).float()
        x = self._norm("encoder.embeddings.norm.", x, eps)
        for index, kind in encoder.layers(shallow):
            layer = f"encoder.layers.{index}."
            normed = self._norm(layer + "attn_norm.", x, eps) if index else x
            qkv = self._linear(layer + "attn.Wqkv.", normed)
            qkv = qkv.view(len(x), 3, encoder.num_attention_heads, encoder.head_size)
            q, k = _rotate(qkv[:, :2], turns[kind]).unbind(1)
            x += self._linear(layer + "attn.Wo.", inputs.attention[kind](q, k, qkv[:, 2]))
            normed = self._norm(layer + "mlp_norm.", x, eps)
            value, gate = self._linear(layer + "mlp.Wi.", normed).chunk(2, dim=1)
            x += self._linear(layer + "mlp.Wo.", gelu(value).mul_(gate))
        return self._norm("encoder.final_norm.", x, eps)

    def _decide(self, x: Tensor, inputs: Inputs) -> Tensor:
        """[tokens, width] -> [markers, width]."""
        layers = self._config.head_layers
        for index in range(layers):
            layer = f"head.layers.{index}."
            qkv = self._linear(layer + "self_attn.in_proj_", self._norm(layer + "norm1.", x))
            q, k, v = qkv.view(len(x), 3, self._config.decision_heads, -1).unbind(1)
            attended = inputs.attention[GLOBAL](q, k, v)
            if index == layers - 1:  # from here on, only the markers are read
                x, attended = (part.index_select(0, inputs.markers) for part in (x, attended))
            x += self._linear(layer + "self_attn.out_proj.", attended)
            inner = self._linear(layer + "linear1.", self._norm(layer + "norm2.", x))
            x += self._linear(layer + "linear2.", inner.relu_())
        return x if layers else x.index_select(0, inputs.markers)

    def _score(self, x: Tensor) -> Tensor:
        x = gelu(linear(self._norm("scorer.0.", x), *self._parameters("scorer.1.")))
        return linear(x, *self._parameters("scorer.3.")).flatten()

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return self._linears[name](x.to(self._dtype))

    def _norm(self, name: str, x: Tensor, eps: float = HEAD_NORM_EPS) -> Tensor:
        return layer_norm(x, x.shape[1:], *self._parameters(name), eps)

    def _parameters(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._tensors[name + "weight"], self._tensors.get(name + "bias")

    def _rotary_table(self, theta: float) -> Tensor:
        """[cos or sin, position, 1, 1, head_size], with the sine's first half negated."""
        size = self._encoder.head_size
        speeds = 1 / theta ** (torch.arange(0, size, 2).float() / size)
        angles = torch.arange(self._config.max_len).float()[:, None] * speeds
        cos, sin = angles.cos(), angles.sin()
        table = torch.stack((torch.cat((cos, cos), 1), torch.cat((-sin, sin), 1)))
        return table[:, :, None, None].to(self._device, self._dtype)

    def _load(self, checkpoint: Checkpoint, make_linear: torch_linear.MakeLinear) -> None:
        shapes = tensor_shapes(self._config)
        # Read, not mapped: mapped pages would count against memory beside the converted copies.
        with safe_open(checkpoint.weights, framework="pt", backend="pread") as file:

            def read(name: str, dtype: torch.dtype | None) -> Tensor:
                tensor: Tensor = file.get_tensor(name).to(dtype=dtype).to(self._device)
                return tensor

            for name in shapes:
                if name == EMBEDDINGS:  # as stored: only the rows looked up are widened
                    self._tensors[name] = read(name, None)
                elif is_layer_matrix(name, shapes):
                    prefix = name.removesuffix("weight")
                    bias = read(prefix + "bias", self._dtype) if prefix + "bias" in shapes else None
                    self._linears[prefix] = make_linear(read(name, self._dtype), bias)
                else:
                    self._tensors[name] = read(name, torch.float32)


def _rotate(x: Tensor, turn: Tensor) -> Tensor:
    """Each head's halves (u, v) become (u cos - v sin, v cos + u sin)."""
    first, second = x.chunk(2, dim=-1)
    return torch.cat((second, first), dim=-1).mul_(turn[1]).addcmul_(x, turn[0])

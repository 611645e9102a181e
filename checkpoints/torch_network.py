"""Laya's decision head on ModernBERT, in plain torch. Its scorer is always fp32."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import gelu, linear

from checkpoints.checkpoint import Checkpoint
from checkpoints.spec import GLOBAL
from checkpoints.torch_encoder import Inputs, ModernBert
from checkpoints.torch_linear import MakeLinear
from padding.batches import Batch, Logits


class TorchNetwork(ModernBert):
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str,
        precision: str,
        make_linear: MakeLinear | None = None,
        threads: int | None = None,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(checkpoint, device, precision, make_linear, threads, pause)
        self._spec = checkpoint.spec

    @torch.inference_mode()
    def logits(self, batch: Batch, shallow: bool = False) -> Logits:
        return self.forward(self.upload(batch), shallow).cpu().numpy()  # the one read-back

    def forward(self, inputs: Inputs, shallow: bool = False) -> Tensor:
        *_, x = self._layers(inputs, shallow)  # [tokens, width]
        x = self._final_norm(x) + self._tensors["type_emb.weight"].index_select(0, inputs.kinds)
        x = self._norm("scorer.0.", self._decide(x, inputs))
        x = gelu(linear(x, *self._parameters("scorer.1.")))
        return linear(x, *self._parameters("scorer.3.")).flatten()

    def _decide(self, x: Tensor, inputs: Inputs) -> Tensor:
        """[tokens, width] -> [markers, width]."""
        layers = self._spec.head_layers
        for index in range(layers):
            layer = f"head.layers.{index}."
            qkv = self._linear(layer + "self_attn.in_proj_", self._norm(layer + "norm1.", x))
            attended = inputs.attention[GLOBAL](qkv.view(len(x), 3, self._spec.decision_heads, -1))
            if index == layers - 1:  # from here on, only the markers are read
                x, attended = (part.index_select(0, inputs.markers) for part in (x, attended))
            x += self._linear(layer + "self_attn.out_proj.", attended)
            inner = self._linear(layer + "linear1.", self._norm(layer + "norm2.", x))
            x += self._linear(layer + "linear2.", inner.relu_())
        return x if layers else x.index_select(0, inputs.markers)

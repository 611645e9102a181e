"""An encoder with a trainable low-rank addition (LoRA) to each matrix of its upper layers."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from checkpoints import torch_linear
from checkpoints.encoder import Encoder
from checkpoints.torch_encoder import TorchEmbedder
from checkpoints.weights import HEAD_NORM_EPS
from padding.batches import make_batch
from padding.ladder import QUERY_BLOCK
from sidecar.filter.matcher import pooled

RANK = 16


class Adaptable(TorchEmbedder):
    def __init__(self, model: Encoder, precision: str, frozen: int, sample: Sequence[str]) -> None:
        """The first `frozen` layers stay as they are. Vectors are standardised over `sample`."""
        super().__init__(model, "cpu", precision, torch_linear.plain)
        self._model = model
        self.adapter: dict[str, Tensor] = {}
        for prefix in self._linears:
            if int(prefix.split(".")[2]) >= frozen:
                rows, columns = model.shapes[prefix + "weight"]
                self.adapter[prefix + "weight.up"] = torch.zeros(rows, RANK)
                self.adapter[prefix + "weight.down"] = torch.randn(RANK, columns) / columns**0.5
        usual = torch.cat([self._pooled(sample[n : n + 50]) for n in range(0, len(sample), 50)])
        self.mean, self.spread = usual.mean(0), usual.std(0)
        for tensor in self.adapter.values():
            tensor.requires_grad_()

    def vectors(self, texts: Sequence[str]) -> Tensor:
        return normalize((self._pooled(texts) - self.mean) / self.spread)

    def _pooled(self, texts: Sequence[str]) -> Tensor:
        rows = [text.row for text in self._model.texts(texts)]
        # Attention in blocks, as on a GPU: a call for each short row is slow to differentiate.
        batch, keys = make_batch(rows), QUERY_BLOCK + 2 * max(len(row.ids) for row in rows)
        batch = replace(batch, bucketed=True, shape=replace(batch.shape, keys=keys))
        features: Tensor = pooled(self.features(batch))
        return features

    def _linear(self, name: str, x: Tensor) -> Tensor:
        x = x.to(self._dtype, copy=True)  # the gradient needs x as it is now, and x changes
        y = super()._linear(name, x)
        if name + "weight.up" not in self.adapter:
            return y
        up, down = (self.adapter[f"{name}weight.{part}"].to(x.dtype) for part in ("up", "down"))
        return y.addmm(linear(x, down), up.T)

    def _norm(self, name: str, x: Tensor, eps: float = HEAD_NORM_EPS) -> Tensor:
        return super()._norm(name, x.clone(), eps)

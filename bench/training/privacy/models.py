"""The detector's two models, in a form that can be trained."""

from collections.abc import Sequence

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import dropout, embedding, layer_norm, pad
from torch.nn.utils.rnn import pad_sequence

from bench.training.instant.network import Trainable
from checkpoints.encoder import Encoder
from sidecar.privacy.detector.screen import REACH

HIDDEN, WIDTH, FILTERS = 256, 16, 64
TABLE_LEVELS = 127


class Reader:
    """The adapted encoder, and one logit from each segment's first token and mean."""

    def __init__(self, encoder: Encoder, dtype: torch.dtype) -> None:
        compiled = torch.get_default_device().type == "cpu"
        self._tokenizer, self._network = encoder.tokenizer, Trainable(encoder, dtype, compiled)
        self.tensors = self._network.adapter | {
            "weight": torch.zeros(2 * encoder.encoder.hidden_size, requires_grad=True),
            "bias": torch.zeros(1, requires_grad=True),
        }

    def logits(self, segments: Sequence[str]) -> Tensor:
        rows = [tuple(each.ids) for each in self._tokenizer.encode_batch_fast(list(segments))]
        features = dropout(torch.cat(self._network.encode(rows), 1), 0.1, torch.is_grad_enabled())
        return features @ self.tensors["weight"] + self.tensors["bias"]

    def export(self, threshold: float) -> dict[str, Tensor]:
        tensors = {name: tensor.half() for name, tensor in self._network.adapter.items()}
        return tensors | {
            "weight": self.tensors["weight"],
            "bias": self.tensors["bias"] - threshold,
        }


class Screener:
    """Its table is a function of the encoder's embeddings, so it covers tokens never trained on."""

    def __init__(self, encoder: Encoder) -> None:
        self._tokenizer = encoder.tokenizer
        stored = load_file(encoder.weights)["embeddings.tok_embeddings.weight"]
        embeddings = stored.to(torch.get_default_device()).float()
        self._embeddings = layer_norm(embeddings, embeddings.shape[1:])
        shapes = {
            "inner": (HIDDEN, embeddings.shape[1]),
            "outer": (WIDTH, HIDDEN),
            "filters": (FILTERS, REACH * WIDTH),
            "mix": (FILTERS,),
        }
        self.tensors = {
            name: torch.randn(shape) / shape[-1] ** 0.5 for name, shape in shapes.items()
        }
        self.tensors |= {"offsets": torch.zeros(FILTERS), "bias": torch.zeros(1)}
        for tensor in self.tensors.values():
            tensor.requires_grad_()

    def logits(self, segments: Sequence[str]) -> Tensor:
        encodings = self._tokenizer.encode_batch_fast(list(segments))
        rows = [torch.tensor(each.ids, device="cpu") for each in encodings]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(self._embeddings.device)
        present = ids >= 0
        if torch.is_grad_enabled():  # so that no single word carries an example
            present &= torch.rand(ids.shape) > 0.15
        distinct, places = ids.unique(return_inverse=True)
        tokens = embedding(places, self._table(self._embeddings[distinct])) * present[..., None]
        tokens = pad(tokens, (0, 0, REACH - 1, REACH - 1))
        count = ids.shape[1] + REACH - 1
        windows = torch.cat([tokens[:, shift : shift + count] for shift in range(REACH)], 2)
        beyond = torch.arange(count) >= (ids >= 0).sum(1, keepdim=True) + REACH - 1
        responses = (windows @ self.tensors["filters"].T).masked_fill(beyond[..., None], -1e4)
        strongest = (responses.amax(1) + self.tensors["offsets"]).relu()
        return torch.addmv(self.tensors["bias"], strongest, self.tensors["mix"])

    def export(self, threshold: float) -> dict[str, Tensor]:
        own = self.tensors
        return {
            "screen.table": (self._table(self._embeddings) * TABLE_LEVELS).round().to(torch.int8),
            "screen.filters": own["filters"] / TABLE_LEVELS,
            "screen.offsets": own["offsets"],
            "screen.mix": own["mix"],
            "screen.bias": own["bias"] - threshold,
        }

    def _table(self, embeddings: Tensor) -> Tensor:
        hidden = (
            dropout(embeddings, 0.3, torch.is_grad_enabled()) @ self.tensors["inner"].T
        ).relu()
        return torch.tanh(hidden @ self.tensors["outer"].T)

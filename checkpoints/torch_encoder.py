"""ModernBERT in plain torch, over one packed sequence.

Matrices and attention run in the chosen precision. The residual stream and the norms are always
fp32: activations reach tens of thousands, where 16 bits would lose whole units.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, silu

from checkpoints import torch_int8, torch_linear
from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import POOLED_LAYERS, Encoder
from checkpoints.spec import GLOBAL, LOCAL
from checkpoints.torch_attention import Attention, plan_attention, rotary_table
from checkpoints.weights import EMBEDDINGS, HEAD_NORM_EPS, is_layer_matrix
from padding.batches import Batch, Logits

# With int8, only the matrix products are narrower than this.
DTYPES = {
    "fp32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "int8": torch.bfloat16,
}
DEFAULT_THREADS = torch.get_num_threads()
# Over half of an encoder's memory, and the same under every adapter.
_EMBEDDINGS: WeakValueDictionary[object, Tensor] = WeakValueDictionary()


@dataclass(frozen=True)
class Inputs:
    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]
    kinds: Tensor  # [tokens]
    markers: Tensor  # [markers]
    attention: dict[str, Attention]  # by layer type


class ModernBert:
    """The encoder, and the weights of whatever head a subclass puts on it."""

    def __init__(
        self,
        model: Checkpoint | Encoder,
        device: str,
        precision: str,
        make_linear: torch_linear.MakeLinear | None = None,
        threads: int | None = None,
        pause: Callable[[], None] = lambda: None,  # called between tensors, to let other work run
    ) -> None:
        self._encoder, self._threads = model.encoder, threads or DEFAULT_THREADS
        self._device, self._dtype = torch.device(device), DTYPES[precision]
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, torch_linear.Linear] = {}
        width, head_size = self._encoder.hidden_size, self._encoder.head_size
        if precision == "int8":
            make_linear = torch_int8.linear
        self._load(model, make_linear or torch_linear.fastest(device, self._dtype, width), pause)
        self._rotary = {
            kind: rotary_table(theta, model.max_len, head_size).to(self._device, self._dtype)
            for kind, theta in self._encoder.rope_theta.items()
        }

    def upload(self, batch: Batch) -> Inputs:
        if torch.get_num_threads() != self._threads:  # each network may be tuned differently
            torch.set_num_threads(self._threads)
        ids, positions, kinds, markers = (
            torch.from_numpy(array).to(self._device)
            for array in (batch.ids, batch.positions, batch.kinds, batch.markers)
        )
        everything, nearby = plan_attention(batch, self._encoder.window, self._device, self._dtype)
        return Inputs(ids, positions, kinds, markers, {GLOBAL: everything, LOCAL: nearby})

    def _layers(self, inputs: Inputs, shallow: bool) -> Iterator[Tensor]:
        """The stream [tokens, width] after each layer. It is one tensor, updated in place."""
        encoder, eps = self._encoder, self._encoder.norm_eps
        activation = silu if encoder.activation == "silu" else gelu
        turns = {
            kind: table.index_select(0, inputs.positions) for kind, table in self._rotary.items()
        }
        x = self._tensors[EMBEDDINGS].index_select(0, inputs.ids).float()
        x = self._norm("encoder.embeddings.norm.", x, eps)
        for index, kind in encoder.layers(shallow):
            layer = f"encoder.layers.{index}."
            normed = self._norm(layer + "attn_norm.", x, eps) if index else x
            qkv = self._linear(layer + "attn.Wqkv.", normed)
            qkv = qkv.view(len(x), 3, encoder.num_attention_heads, encoder.head_size)
            x += self._linear(layer + "attn.Wo.", inputs.attention[kind](qkv, turns[kind]))
            normed = self._norm(layer + "mlp_norm.", x, eps)
            value, gate = self._linear(layer + "mlp.Wi.", normed).chunk(2, dim=1)
            x += self._linear(layer + "mlp.Wo.", activation(value).mul_(gate))
            yield x

    def _final_norm(self, x: Tensor) -> Tensor:
        return self._norm("encoder.final_norm.", x, self._encoder.norm_eps)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return self._linears[name](x.to(self._dtype))

    def _norm(self, name: str, x: Tensor, eps: float = HEAD_NORM_EPS) -> Tensor:
        return layer_norm(x, x.shape[1:], *self._parameters(name), eps)

    def _parameters(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._tensors[name + "weight"], self._tensors.get(name + "bias")

    def _load(
        self,
        model: Checkpoint | Encoder,
        make_linear: torch_linear.MakeLinear,
        pause: Callable[[], None],
    ) -> None:
        shapes, absent_prefix = model.shapes, "encoder." if isinstance(model, Encoder) else ""
        adapter = load_file(model.adapter) if isinstance(model, Encoder) and model.adapter else {}
        # Read, not mapped: mapped pages would count against memory beside the converted copies.
        with safe_open(model.weights, framework="pt", backend="pread") as file:

            def read(name: str, dtype: torch.dtype) -> Tensor:
                tensor: Tensor = file.get_tensor(name.removeprefix(absent_prefix))
                if (up := adapter.get(name + ".up")) is not None:
                    tensor = tensor.float().addmm(up.float(), adapter[name + ".down"].float())
                # Embeddings stay as stored, since only the rows looked up need widening.
                stays = name == EMBEDDINGS and self._device.type == "cpu"
                return tensor if stays else tensor.to(dtype).to(self._device)

            for name in shapes:
                pause()
                if name == EMBEDDINGS and isinstance(model, Encoder):
                    key = model.weights, self._device, self._dtype
                    shared = _EMBEDDINGS.get(key)
                    self._tensors[name] = read(name, self._dtype) if shared is None else shared
                    _EMBEDDINGS[key] = self._tensors[name]
                elif is_layer_matrix(name, shapes):
                    prefix = name.removesuffix("weight")
                    bias = read(prefix + "bias", self._dtype) if prefix + "bias" in shapes else None
                    self._linears[prefix] = make_linear(read(name, self._dtype), bias)
                else:
                    self._tensors[name] = read(
                        name, self._dtype if name == EMBEDDINGS else torch.float32
                    )


class TorchEmbedder(ModernBert):
    @torch.inference_mode()
    def logits(self, batch: Batch, shallow: bool = False) -> Logits:
        return self.features(batch, shallow).cpu().numpy()

    def features(self, batch: Batch, shallow: bool = False) -> Tensor:
        """[markers, (1 + POOLED_LAYERS) * width]: each row's first token, then its means."""
        inputs = self.upload(batch)
        averaging = torch.from_numpy(batch.averaging()).to(self._device)  # [markers, tokens]
        depth = len(self._encoder.layers(shallow))
        taps = [max(1, depth * n // POOLED_LAYERS) for n in range(1, POOLED_LAYERS + 1)]
        layers = enumerate(self._layers(inputs, shallow), start=1)
        normed = {count: self._final_norm(x) for count, x in layers if count in taps}
        first = normed[depth].index_select(0, inputs.markers)
        return torch.cat([first, *(averaging @ normed[tap] for tap in taps)], 1)

"""The torch network again, in MLX.

In fp16 the residual stream is fp16 too, which is faster there. The scorer is always fp32.
"""

from collections.abc import Callable
from functools import partial

import mlx.core as mx
import numpy as np

from checkpoints.checkpoint import Checkpoint
from checkpoints.spec import GLOBAL, LOCAL
from checkpoints.weights import EMBEDDINGS, HEAD_NORM_EPS, is_layer_matrix, tensor_shapes
from padding.attention import Blocks, global_blocks, local_blocks
from padding.batches import Batch, Logits

DTYPES = {"fp32": mx.float32, "fp16": mx.float16, "bf16": mx.bfloat16}
BUFFER_CACHE_BYTES = 512 << 20  # uncapped, varied lengths swell it to many gigabytes
DENSE_TOKENS = 512  # up to here, one masked product beats gathering a local layer's blocks


class _Attention:
    def __init__(self, blocks: Blocks) -> None:
        self._queries, self._keys = mx.array(blocks.queries), mx.array(blocks.keys)
        self._visible = mx.array(blocks.visible.view(np.uint8), mx.bool_)

    def __call__(self, q: mx.array, k: mx.array, v: mx.array) -> mx.array:
        """[tokens, heads, head_size] each -> [tokens, heads * head_size]."""
        tokens, heads, size = q.shape
        if self._keys.shape[1] == tokens:  # one block, which needs no gathering
            q, k, v = q[None], k[None], v[None]
        else:
            q, k, v = q[self._queries], k[self._keys], v[self._keys]
        q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
        out = mx.fast.scaled_dot_product_attention(q, k, v, scale=size**-0.5, mask=self._visible)
        return out.swapaxes(1, 2).reshape(-1, heads * size)[:tokens]


class MlxNetwork:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str,
        precision: str,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        self._spec, self._encoder = checkpoint.spec, checkpoint.spec.encoder
        self._device = mx.Device(mx.cpu if device == "cpu" else mx.gpu)
        self._dtype = DTYPES[precision]
        self._stream_dtype = mx.float16 if precision == "fp16" else mx.float32
        mx.set_cache_limit(BUFFER_CACHE_BYTES)
        stored = mx.load(str(checkpoint.weights))  # lazy: each is read when evaluated
        assert isinstance(stored, dict)
        shapes = tensor_shapes(self._spec)
        self._tensors: dict[str, mx.array] = {}
        with mx.stream(self._device):
            for name in shapes:
                pause()
                tensor = stored.pop(name)
                if is_layer_matrix(name.replace("bias", "weight"), shapes):
                    tensor = tensor.astype(self._dtype)
                elif name.startswith("scorer."):
                    tensor = tensor.astype(mx.float32)
                elif name != EMBEDDINGS:  # of which only the rows looked up are converted
                    tensor = tensor.astype(self._stream_dtype)
                mx.eval(tensor)
                self._tensors[name] = tensor

    def logits(self, batch: Batch, shallow: bool = False) -> Logits:
        with mx.stream(self._device):
            attention = {
                GLOBAL: _Attention(global_blocks(batch.reach, batch.shape.keys)),
                LOCAL: _Attention(local_blocks(batch.reach, self._encoder.window, DENSE_TOKENS)),
            }
            x = self._encode(batch, attention, shallow)  # [tokens, width]
            x += self._tensors["type_emb.weight"][mx.array(batch.kinds)]
            x = self._decide(x, attention[GLOBAL], mx.array(batch.markers)).astype(mx.float32)
            x = _gelu(self._linear("scorer.1.", self._norm("scorer.0.", x)))
            return np.array(self._linear("scorer.3.", x)).ravel()  # evaluates: the one read-back

    def _encode(self, batch: Batch, attention: dict[str, _Attention], shallow: bool) -> mx.array:
        encoder, eps = self._encoder, self._encoder.norm_eps
        heads, size, positions = (
            encoder.num_attention_heads,
            encoder.head_size,
            mx.array(batch.positions),
        )
        x = self._tensors[EMBEDDINGS][mx.array(batch.ids)].astype(self._stream_dtype)
        x = self._norm("encoder.embeddings.norm.", x, eps)
        for index, kind in encoder.layers(shallow):
            layer = f"encoder.layers.{index}."
            normed = self._norm(layer + "attn_norm.", x, eps) if index else x
            qkv = self._linear(layer + "attn.Wqkv.", normed).reshape(-1, 3 * heads, size)
            # Each token is a sequence of one, at an offset of its own: positions can restart.
            qk = mx.fast.rope(
                qkv[:, : 2 * heads, None],
                size,
                traditional=False,
                base=encoder.rope_theta[kind],
                scale=1.0,
                offset=positions,
            )
            q, k = mx.split(qk.squeeze(2), 2, axis=1)
            x = x + self._linear(layer + "attn.Wo.", attention[kind](q, k, qkv[:, 2 * heads :]))
            normed = self._norm(layer + "mlp_norm.", x, eps)
            value, gate = mx.split(self._linear(layer + "mlp.Wi.", normed), 2, axis=1)
            x = x + self._linear(layer + "mlp.Wo.", _geglu(value, gate))
        return self._norm("encoder.final_norm.", x, eps)

    def _decide(self, x: mx.array, attention: _Attention, markers: mx.array) -> mx.array:
        """[tokens, width] -> [markers, width]."""
        layers = self._spec.head_layers
        for index in range(layers):
            layer = f"head.layers.{index}."
            qkv = self._linear(layer + "self_attn.in_proj_", self._norm(layer + "norm1.", x))
            qkv = qkv.reshape(x.shape[0], 3, self._spec.decision_heads, -1)
            attended = attention(qkv[:, 0], qkv[:, 1], qkv[:, 2])
            if index == layers - 1:  # from here on, only the markers are read
                x, attended = x[markers], attended[markers]
            x = x + self._linear(layer + "self_attn.out_proj.", attended)
            inner = self._linear(layer + "linear1.", self._norm(layer + "norm2.", x))
            x = x + self._linear(layer + "linear2.", mx.maximum(inner, 0))
        return x if layers else x[markers]

    def _linear(self, name: str, x: mx.array) -> mx.array:
        weight, bias = self._tensors[name + "weight"], self._tensors.get(name + "bias")
        x = x.astype(weight.dtype)
        return x @ weight.T if bias is None else mx.addmm(bias, x, weight.T)

    def _norm(self, name: str, x: mx.array, eps: float = HEAD_NORM_EPS) -> mx.array:
        weight, bias = self._tensors[name + "weight"], self._tensors.get(name + "bias")
        return mx.fast.layer_norm(x, weight, bias, eps)


def _gelu(x: mx.array) -> mx.array:
    # Halved first, so that fp16 cannot overflow on the way to a result that it can hold.
    return (x * 0.5) * (1 + mx.erf(x * 0.5**0.5))


@partial(mx.compile, shapeless=True)
def _geglu(value: mx.array, gate: mx.array) -> mx.array:
    """One kernel for every length, in place of six."""
    return _gelu(value) * gate

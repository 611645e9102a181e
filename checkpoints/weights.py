"""The tensors that a config calls for, checked against the file before any is read."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from checkpoints.errors import CheckpointError
from checkpoints.spec import RESTORE, EncoderSpec, Spec

EMBEDDINGS = "encoder.embeddings.tok_embeddings.weight"
HEAD_NORM_EPS = 1e-5  # torch's default, whatever the encoder config says
# Training state, and the act head, whose output the Decisions API has no field for.
UNUSED = ("act_head.", "temperature")

Shapes = dict[str, tuple[int, ...]]


def encoder_shapes(encoder: EncoderSpec) -> Shapes:
    width, inner = encoder.hidden_size, encoder.intermediate_size
    shapes: Shapes = {EMBEDDINGS: (encoder.vocab_size, width)}
    shapes |= _module("encoder.embeddings.norm.", width, bias=encoder.norm_bias)
    shapes |= _module("encoder.final_norm.", width, bias=encoder.norm_bias)
    for index in range(len(encoder.layer_types)):
        layer = f"encoder.layers.{index}"
        if index:
            shapes |= _module(f"{layer}.attn_norm.", width, bias=encoder.norm_bias)
        shapes |= _module(f"{layer}.attn.Wqkv.", 3 * width, width, bias=encoder.attention_bias)
        shapes |= _module(f"{layer}.attn.Wo.", width, width, bias=encoder.attention_bias)
        shapes |= _module(f"{layer}.mlp_norm.", width, bias=encoder.norm_bias)
        shapes |= _module(f"{layer}.mlp.Wi.", 2 * inner, width, bias=encoder.mlp_bias)
        shapes |= _module(f"{layer}.mlp.Wo.", width, inner, bias=encoder.mlp_bias)
    return shapes


def tensor_shapes(spec: Spec) -> Shapes:
    width = spec.encoder.hidden_size
    shapes = encoder_shapes(spec.encoder) | {"type_emb.weight": (3, width)}
    for index in range(spec.head_layers):
        layer = f"head.layers.{index}"
        shapes |= _module(f"{layer}.norm1.", width)
        shapes |= _module(f"{layer}.self_attn.in_proj_", 3 * width, width)
        shapes |= _module(f"{layer}.self_attn.out_proj.", width, width)
        shapes |= _module(f"{layer}.norm2.", width)
        shapes |= _module(f"{layer}.linear1.", 4 * width, width)
        shapes |= _module(f"{layer}.linear2.", width, 4 * width)
    shapes |= _module("scorer.0.", width) | _module("scorer.1.", width, width)
    return shapes | _module("scorer.3.", 1, width)


def _module(prefix: str, *shape: int, bias: bool = True) -> Shapes:
    return {f"{prefix}weight": shape} | ({f"{prefix}bias": shape[:1]} if bias else {})


def is_layer_matrix(name: str, shapes: Shapes) -> bool:
    """These hold nearly all the arithmetic, and are what a precision applies to."""
    return ".layers." in name and len(shapes[name]) == 2


def check_weights(path: Path, spec: Spec) -> None:
    try:
        with safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            found = {
                name: (tuple(part.get_shape()), part.get_dtype()) for name, part in slices.items()
            }
    except (OSError, SafetensorError) as error:
        raise CheckpointError(f"{path} is damaged ({error}). {RESTORE}") from error

    if any(name.startswith("scorer.layers.") for name in found):
        raise CheckpointError(
            f"{path} was converted for laya-mlx, which renames the tensors. "
            "Use the checkpoint that it was made from; --backend mlx reads that as it is."
        )

    def mismatch(problem: str) -> CheckpointError:
        return CheckpointError(
            f"{path} does not match its config: {problem}. "
            "Take the weights and both config files from the same checkpoint."
        )

    for name, shape in tensor_shapes(spec).items():
        if name not in found:
            raise mismatch(f"{name} is missing")
        actual, dtype = found.pop(name)
        if actual != shape:
            raise mismatch(f"{name} is {list(actual)}, not {list(shape)}")
        if dtype not in ("F16", "BF16", "F32"):
            raise CheckpointError(f"{path} holds {name} as {dtype}. Save it as F16, BF16 or F32.")
    for name in found:
        if not name.startswith(UNUSED):
            raise mismatch(f"{name} has no place in the network")

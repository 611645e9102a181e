"""The tensors that a config calls for, checked against the file before any is read."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from checkpoints.config import RESTORE, Config
from checkpoints.errors import CheckpointError

EMBEDDINGS = "encoder.embeddings.tok_embeddings.weight"
HEAD_NORM_EPS = 1e-5  # torch's default, whatever the encoder config says
# Training state, and the act head, whose output the Decisions API has no field for.
UNUSED = ("act_head.", "temperature")

Shapes = dict[str, tuple[int, ...]]


def tensor_shapes(config: Config) -> Shapes:
    encoder = config.encoder
    width, inner = encoder.hidden_size, encoder.intermediate_size
    shapes: Shapes = {EMBEDDINGS: (encoder.vocab_size, width), "type_emb.weight": (3, width)}

    def add(prefix: str, *shape: int, bias: bool = True) -> None:
        shapes[f"{prefix}weight"] = shape
        if bias:
            shapes[f"{prefix}bias"] = shape[:1]

    add("encoder.embeddings.norm.", width, bias=encoder.norm_bias)
    add("encoder.final_norm.", width, bias=encoder.norm_bias)
    for index in range(len(encoder.layer_types)):
        layer = f"encoder.layers.{index}"
        if index:
            add(f"{layer}.attn_norm.", width, bias=encoder.norm_bias)
        add(f"{layer}.attn.Wqkv.", 3 * width, width, bias=encoder.attention_bias)
        add(f"{layer}.attn.Wo.", width, width, bias=encoder.attention_bias)
        add(f"{layer}.mlp_norm.", width, bias=encoder.norm_bias)
        add(f"{layer}.mlp.Wi.", 2 * inner, width, bias=encoder.mlp_bias)
        add(f"{layer}.mlp.Wo.", width, inner, bias=encoder.mlp_bias)
    for index in range(config.head_layers):
        layer = f"head.layers.{index}"
        add(f"{layer}.norm1.", width)
        add(f"{layer}.self_attn.in_proj_", 3 * width, width)
        add(f"{layer}.self_attn.out_proj.", width, width)
        add(f"{layer}.norm2.", width)
        add(f"{layer}.linear1.", 4 * width, width)
        add(f"{layer}.linear2.", width, 4 * width)
    add("scorer.0.", width)
    add("scorer.1.", width, width)
    add("scorer.3.", 1, width)
    return shapes


def is_layer_matrix(name: str, shapes: Shapes) -> bool:
    """These hold nearly all the arithmetic, and are what a precision applies to."""
    return ".layers." in name and len(shapes[name]) == 2


def check_weights(path: Path, config: Config) -> None:
    try:
        with safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            found = {
                name: (tuple(part.get_shape()), part.get_dtype()) for name, part in slices.items()
            }
    except (OSError, SafetensorError) as error:
        raise CheckpointError(f"{path} is damaged ({error}). {RESTORE}") from error

    def mismatch(problem: str) -> CheckpointError:
        return CheckpointError(
            f"{path} does not match its config: {problem}. "
            "Take the weights and both config files from the same checkpoint."
        )

    for name, shape in tensor_shapes(config).items():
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

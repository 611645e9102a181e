"""A checkpoint's two config files, read into the sizes and settings that inference needs."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checkpoints.decoding import Temperatures
from checkpoints.errors import CheckpointError
from checkpoints.manifest import AGENT_CONFIG, ENCODER_CONFIG

GLOBAL, LOCAL = "full_attention", "sliding_attention"
RESTORE = "Copy or download the checkpoint again."


@dataclass(frozen=True)
class EncoderSpec:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    layer_types: tuple[str, ...]
    rope_theta: Mapping[str, float]  # by layer type
    window: int  # a local layer sees this many tokens to each side
    activation: str
    norm_eps: float
    attention_bias: bool
    mlp_bias: bool
    norm_bias: bool

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    def layers(self, shallow: bool = False) -> list[tuple[int, str]]:
        """(index, type) of every layer, or if `shallow` of the first of each type."""
        types = self.layer_types
        return [(n, kind) for n, kind in enumerate(types) if not shallow or types.index(kind) == n]


@dataclass(frozen=True)
class Spec:
    encoder: EncoderSpec
    head_layers: int
    max_len: int
    head_max_len: int  # the part of max_len for instructions and options
    temperatures: Temperatures

    @property
    def decision_heads(self) -> int:
        """Attention heads in the decision head, which Laya sizes apart from the encoder's."""
        return max(1, self.encoder.hidden_size // 64)


@contextmanager
def json_file(path: Path) -> Iterator[dict[str, Any]]:
    """The file's object. Whatever goes wrong in reading its fields is blamed on the file."""
    try:
        yield json.loads(path.read_bytes())
    except KeyError as error:
        raise CheckpointError(f"{path} has no {error} field. {RESTORE}") from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CheckpointError(f"{path} cannot be read ({error}). {RESTORE}") from error


def read_spec(folder: Path) -> Spec:
    encoder = read_encoder_spec(folder / ENCODER_CONFIG)
    path = folder / AGENT_CONFIG
    with json_file(path) as raw:
        _require(path, "option_layout", raw.get("option_layout", "sequential"), "sequential")
        raw = {"head_layers": 2, "max_len": 512, "head_max_len": 192} | raw
        return Spec(
            encoder,
            _size(raw, "head_layers", least=0),
            _size(raw, "max_len", least=16, most=8192),
            _size(raw, "head_max_len"),
            Temperatures.read(raw.get("temperature"), raw.get("temperature_by_options")),
        )


def read_encoder_spec(path: Path, activations: tuple[str, ...] = ("gelu",)) -> EncoderSpec:
    with json_file(path) as raw:
        _require(path, "model_type", raw["model_type"], "modernbert")
        if (activation := raw.get("hidden_activation", "gelu")) not in activations:
            _require(path, "hidden_activation", activation, activations[0])
        raw = {"local_attention": 128, "global_attn_every_n_layers": 3} | raw
        width, heads = _size(raw, "hidden_size"), _size(raw, "num_attention_heads")
        if width % (2 * heads):
            raise ValueError("hidden_size does not divide into heads of an even size")
        return EncoderSpec(
            vocab_size=_size(raw, "vocab_size"),
            hidden_size=width,
            intermediate_size=_size(raw, "intermediate_size"),
            num_attention_heads=heads,
            layer_types=_layer_types(raw),
            rope_theta={kind: _rope_theta(path, raw, kind) for kind in (GLOBAL, LOCAL)},
            window=_size(raw, "local_attention") // 2,
            activation=activation,
            norm_eps=float(raw.get("norm_eps", 1e-5)),
            attention_bias=bool(raw.get("attention_bias")),
            mlp_bias=bool(raw.get("mlp_bias")),
            norm_bias=bool(raw.get("norm_bias")),
        )


def _layer_types(raw: dict[str, Any]) -> tuple[str, ...]:
    count = _size(raw, "num_hidden_layers", most=256)
    if raw.get("layer_types") is None:  # transformers 4
        every = _size(raw, "global_attn_every_n_layers")
        return tuple(LOCAL if layer % every else GLOBAL for layer in range(count))
    types = tuple(raw["layer_types"])
    if len(types) != count or not set(types) <= {GLOBAL, LOCAL}:
        raise ValueError(f"layer_types must be {count} entries of {GLOBAL} or {LOCAL}")
    return types


def _rope_theta(path: Path, raw: dict[str, Any], kind: str) -> float:
    _require(path, "rope_scaling", raw.get("rope_scaling"), None)
    rope = raw.get("rope_parameters") or {}
    rope = rope.get(kind) or rope
    _require(path, "rope_type", rope.get("rope_type", "default"), "default")
    old_name, default = ("global_rope_theta", 16e4) if kind == GLOBAL else ("local_rope_theta", 1e4)
    return float(rope.get("rope_theta") or raw.get(old_name, default))


def _size(raw: dict[str, Any], name: str, least: int = 1, most: int = 2**24) -> int:
    value = raw[name]
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return value


def _require(path: Path, name: str, value: object, supported: object) -> None:
    if value != supported:
        raise CheckpointError(
            f"{path} has {name} {json.dumps(value)}, which is not supported. "
            f"Use a checkpoint trained with {name} {json.dumps(supported)}, as the published are."
        )

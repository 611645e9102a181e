"""A checkpoint that has been found and checked. Its weights stay on disk until a network loads."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from checkpoints.manifest import WEIGHTS
from checkpoints.rows import RowBuilder
from checkpoints.spec import EncoderSpec, Spec, read_spec
from checkpoints.weights import Shapes, check_weights, tensor_shapes
from padding.batches import Batch, Logits


class Network(Protocol):
    """What a back end provides. Every call must come from the thread that loaded it."""

    def logits(self, batch: Batch, shallow: bool = False) -> Logits:
        """[markers]. `shallow` skips repeats of a layer type: the same operations, to warm up."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    folder: Path
    spec: Spec
    rows: RowBuilder

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        spec = read_spec(folder)
        check_weights(folder / WEIGHTS, spec)
        return cls(folder, spec, RowBuilder(folder, spec))

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def shapes(self) -> Shapes:
        return tensor_shapes(self.spec)

    @property
    def encoder(self) -> EncoderSpec:
        return self.spec.encoder

    @property
    def max_len(self) -> int:
        return self.spec.max_len

    def fingerprint(self) -> str:
        """Tells checkpoints apart without reading all the weights: the spec and their end."""
        described = repr(self.spec).replace("Spec(", "Config(")  # as tuning.json's keys have it
        with self.weights.open("rb") as file:
            file.seek(max(0, self.weights.stat().st_size - 2**20))
            return hashlib.sha256(described.encode() + file.read()).hexdigest()[:16]

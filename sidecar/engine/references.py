"""What the CPU answered to the fixed questions, and which plans agreed, kept between starts."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from padding.batches import Logits, Row
from sidecar.core.errors import SetupError
from sidecar.core.home import home, write_private
from sidecar.core.stored import read_entries
from sidecar.engine.tuning import libraries, machine

log = logging.getLogger(__name__)

FORMAT = 1
MOST_ENTRIES = 16  # each upgrade leaves some behind


@dataclass
class Reference:
    values: list[list[float]]  # by row
    passed: list[str] = field(default_factory=list)  # plans, in words

    @property
    def logits(self) -> list[Logits]:
        return [np.array(row, np.float32) for row in self.values]


def reference_key(checkpoint: Checkpoint | Encoder, rows: list[Row]) -> str:
    """Changes with the machine, the libraries, the model's files and the questions."""
    if isinstance(checkpoint, Encoder):
        spec, paths = repr(checkpoint.encoder), [checkpoint.weights, checkpoint.adapter]
    else:
        spec, paths = checkpoint.fingerprint(), [checkpoint.weights]
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path]
    questions = [row.ids.tolist() for row in rows]
    described = repr((machine(), libraries(), version("laya-sidecar"), spec, files, questions))
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def stored_reference(key: str) -> Reference | None:
    try:
        return _read().get(key)
    except SetupError as error:
        log.warning("%s", error)
        return None


def store_reference(key: str, reference: Reference) -> None:
    try:
        others = [(name, each) for name, each in _read().items() if name != key]
        entries = {name: asdict(each) for name, each in [*others, (key, reference)][-MOST_ENTRIES:]}
        content = json.dumps({"version": FORMAT, "references": entries})
        write_private(home() / "checks.json", content.encode())
    except (SetupError, OSError):
        log.warning("The check against the CPU could not be stored, so the next start repeats it.")


def _read() -> dict[str, Reference]:
    remedy = "the check against the CPU is stored anew"
    return read_entries(home() / "checks.json", FORMAT, "references", _reference, remedy)


def _reference(fields: dict[str, Any]) -> Reference:
    return Reference([list(map(float, row)) for row in fields["values"]], list(fields["passed"]))

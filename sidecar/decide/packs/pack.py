"""A pack, and its folder: pack.json and heads.safetensors."""

import hashlib
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from checkpoints.manifest import ENCODER_FILES, Pin
from checkpoints.questions import Question
from sidecar.core.embedder import Floats, unit
from sidecar.core.errors import RequestError, SetupError
from sidecar.core.home import home, write_private
from sidecar.decide.packs.heads import Features, Heads, softmax
from sidecar.decide.packs.lexical import BUCKETS
from sidecar.wire.typesafe import read_questions

log = logging.getLogger(__name__)

FORMAT = 1
BUILT_IN = Path(__file__).parent / "builtin"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
NARROW = {"rarity": "float16", "projection": "float16", "sparse": "float16", "exemplars": "int8"}


@dataclass(frozen=True, eq=False)
class Pack:
    name: str
    encoder: Pin
    questions: Mapping[str, Any]  # in TypeSafe's shape
    field: str | None  # the field of an object state that it reads; None reads all of it
    least_likeness: tuple[float, float]  # the nearest case's cosine, and the share of known pieces
    quality: Mapping[str, Any]
    features: Features
    heads: Heads

    @property
    def model(self) -> str:
        return f"pack/{self.name}"

    @cached_property
    def _columns(self) -> dict[object, dict[str, int]]:
        known = [asked.question for asked in read_questions(dict(self.questions))]
        starts = accumulate((len(question.options) for question in known), initial=0)
        return {
            _identity(question): {text: start + n for n, text in enumerate(question.options)}
            for question, start in zip(known, starts, strict=False)
        }

    @cached_property
    def _known_pieces(self) -> NDArray[np.bool_]:
        """Seen more often than the median bucket: a large pack fills most buckets by collision."""
        rarity = np.where(self.features.rarity > 0, self.features.rarity, np.inf)
        return np.asarray(rarity < np.median(rarity))

    def knows(self, question: Question) -> bool:
        return _identity(question) in self._columns

    def logits(self, features: Floats, text: str) -> tuple[Floats, bool]:
        """Of every option, and whether the input is unlike the training data."""
        dense, (buckets, weights) = self.features.dense(features), self.features.sparse(text)
        cosines, (nearest, seen) = self.features.cosines(dense), self.least_likeness
        known = self._known_pieces[buckets].sum() / max(1, len(buckets))
        unfamiliar = cosines.max() < nearest or known < seen
        return self.heads.logits(dense, buckets, weights, cosines), bool(unfamiliar)

    def probabilities(self, question: Question, logits: Floats) -> list[float]:
        columns = self._columns[_identity(question)]
        return list(softmax(logits[[columns[text] for text in question.options]]).tolist())

    def save(self, folder: Path) -> None:
        arrays = vars(self.features) | vars(self.heads)
        # Only an exemplar's direction counts, so each may fill the range of a byte.
        largest = np.abs(arrays["exemplars"]).max(1, keepdims=True, initial=1e-6)
        arrays["exemplars"] = np.round(arrays["exemplars"] / largest * 127)
        tensors = safetensors.numpy.save(
            {k: np.ascontiguousarray(v, NARROW.get(k, "float32")) for k, v in arrays.items()}
        )
        description = {
            "format": FORMAT,
            "encoder": asdict(self.encoder),
            "heads_sha256": hashlib.sha256(tensors).hexdigest(),
            "field": self.field,
            "least_likeness": self.least_likeness,
            "questions": self.questions,
            "quality": self.quality,
        }
        write_private(folder / "heads.safetensors", tensors)
        write_private(folder / "pack.json", (json.dumps(description, indent=1) + "\n").encode())


def load_pack(folder: Path) -> Pack:
    try:
        raw = json.loads((folder / "pack.json").read_bytes())
        content = (folder / "heads.safetensors").read_bytes()
        if raw["format"] != FORMAT:
            raise SetupError(f"{folder} is a pack of a newer format. Upgrade laya-sidecar.")
        if hashlib.sha256(content).hexdigest() != raw["heads_sha256"]:
            raise ValueError("heads.safetensors does not match pack.json")
        arrays = {k: v.astype(np.float32) for k, v in safetensors.numpy.load(content).items()}
        arrays["exemplars"] = unit(arrays["exemplars"])
        heads = Heads(*(arrays.pop(name) for name in ("dense", "sparse", "nearby", "bias")))
        nearest, seen = map(float, raw["least_likeness"])
        pin = Pin(**raw["encoder"])
        options = sum(len(asked.labels) for asked in read_questions(raw["questions"]))
        if heads.sparse.shape != (BUCKETS, options) or pin.sha256.keys() != set(ENCODER_FILES):
            raise ValueError("its parts do not fit together")
        return Pack(
            folder.name,
            pin,
            raw["questions"],
            raw["field"],
            (nearest, seen),
            raw["quality"],
            Features(**arrays),
            heads,
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RequestError) as error:
        raise SetupError(
            f"{folder} is not a whole pack ({error}). Copy or learn it again."
        ) from error


def packs_folder() -> Path:
    return home() / "packs"


def installed_packs() -> dict[str, Pack]:
    """By name, in order of precedence: the user's own, newest first, then the built-in."""
    own = sorted(packs_folder().glob("*/pack.json"), key=lambda path: -path.stat().st_mtime)
    packs: dict[str, Pack] = {}
    for path in (*own, *BUILT_IN.glob("*/pack.json")):
        if NAME.fullmatch(path.parent.name) and path.parent.name not in packs:
            try:
                packs[path.parent.name] = load_pack(path.parent)
            except SetupError as error:
                log.error("%s", error)
    return packs


def _identity(question: Question) -> object:
    """Content alone. A level's text holds its position, so only a choice can be reordered."""
    return question.kind, question.instructions, tuple(sorted(question.options))

"""A small ModernBERT with no head, which turns a text into features for packs and the filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from checkpoints.manifest import WEIGHTS, Variant
from checkpoints.rows import read_tokenizer
from checkpoints.spec import EncoderSpec, read_encoder_spec
from checkpoints.weights import Shapes, encoder_shapes
from padding.batches import Row

# Of a longer text only the ends are read: a request stands there, and a long paste would drown it.
HEAD_TOKENS, TAIL_TOKENS = 72, 40
POOLED_LAYERS = 3  # the features are the first token, then the mean at this many depths
_FIRST = np.zeros(1, np.int32)


def text_row(ids: Sequence[int]) -> Row:
    return Row(np.array(ids, np.int32), _FIRST, kind=0)


def read_head(variant: Variant) -> dict[str, NDArray[np.float32]]:
    """What an adapter's file holds besides its additions to the encoder."""
    with safe_open(str(variant.adapter), framework="numpy") as file:
        names = [name for name in file.offset_keys() if not name.startswith("encoder.")]
        return {name: file.get_tensor(name).astype(np.float32) for name in names}


@dataclass(frozen=True)
class Text:
    row: Row
    read: str  # the part of the text that the row holds
    dropped: int  # tokens


@dataclass(frozen=True, eq=False)
class Encoder:
    folder: Path
    encoder: EncoderSpec
    tokenizer: Tokenizer
    max_len: int = Variant.max_len
    adapter: Path | None = None  # safetensors; each matrix gains its own `up` times `down`

    @classmethod
    def open(cls, folder: Path) -> "Encoder":
        """Its files have been verified against a pin, so their layout needs no check."""
        spec = read_encoder_spec(folder / "config.json", ("gelu", "silu"))
        return cls(folder, spec, read_tokenizer(folder / "tokenizer.json", spec.vocab_size))

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def shapes(self) -> Shapes:
        return encoder_shapes(self.encoder)

    def texts(self, texts: Sequence[str]) -> list[Text]:
        encodings = self.tokenizer.encode_batch_fast(texts)
        return [self._text(text, each.ids) for text, each in zip(texts, encodings, strict=True)]

    def _text(self, text: str, ids: list[int]) -> Text:
        kept = ids
        if len(ids) > self.max_len:
            kept = ids[:HEAD_TOKENS] + ids[-TAIL_TOKENS:]
            text = self.tokenizer.decode(kept)
        return Text(text_row(kept), text, len(ids) - len(kept))

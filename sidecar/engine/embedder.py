"""Texts to an encoder's features, through the engine's queue."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from checkpoints.encoder import Text
from checkpoints.manifest import Pin
from sidecar.core.errors import UnavailableError
from sidecar.core.offload import offload
from sidecar.engine.engine import Engine
from sidecar.engine.models import encoder_key

SHORT_TEXT_CHARS = 1000


@dataclass(frozen=True)
class Embedded:
    texts: list[Text]
    features: NDArray[np.float32]  # [texts, features]
    tokenize_s: float
    queue_s: float
    inference_s: float


async def embed(
    engine: Engine, pin: Pin, texts: Sequence[str], adapter: Path | None = None
) -> Embedded:
    if not engine.ready:
        raise UnavailableError("The models are not loaded yet.", retry_after=2)
    key, models = encoder_key(pin, adapter), engine.models
    is_open = key in models.encoders
    encoder = await offload(lambda: models.open_encoder(pin, adapter), trivial=is_open)
    started = time.perf_counter()
    short = sum(map(len, texts)) <= SHORT_TEXT_CHARS
    read = await offload(lambda: encoder.texts(texts), trivial=short)
    tokenize_s = time.perf_counter() - started
    scored = await asyncio.wrap_future(engine.submit(key, [text.row for text in read]))
    features = np.concatenate(scored.logits)
    return Embedded(read, features, tokenize_s, scored.queue_s, scored.inference_s)

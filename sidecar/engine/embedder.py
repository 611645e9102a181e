"""Texts to an encoder's features, through the engine's queue."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from checkpoints.manifest import Variant
from sidecar.core.decider import Timing
from sidecar.core.embedder import Embedded
from sidecar.core.errors import UnavailableError
from sidecar.core.offload import offload
from sidecar.engine.engine import Engine

SHORT_TEXT_CHARS = 1000


class EngineEmbedder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def embed(self, variant: Variant, texts: Sequence[str]) -> Embedded:
        if not self._engine.ready:
            raise UnavailableError("The models are not loaded yet.", retry_after=2)
        models = self._engine.models
        is_open = variant.key in models.encoders
        encoder = await offload(lambda: models.open_encoder(variant), trivial=is_open)
        started = time.perf_counter()
        short = sum(map(len, texts)) <= SHORT_TEXT_CHARS
        read = await offload(lambda: encoder.texts(texts), trivial=short)
        tokenize_s = time.perf_counter() - started
        rows = [text.row for text in read]
        scored = await asyncio.wrap_future(self._engine.submit(variant.key, rows))
        timing = Timing(tokenize_s, scored.queue_s, scored.inference_s)
        return Embedded(read, np.concatenate(scored.logits), timing)

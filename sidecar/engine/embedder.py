"""Texts to an encoder's features, through the engine's queue."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from checkpoints.encoder import Encoder
from checkpoints.manifest import Variant
from sidecar.core.decider import Timing
from sidecar.core.embedder import Embedded
from sidecar.core.errors import UnavailableError
from sidecar.core.offload import offload
from sidecar.engine.engine import Engine

SHORT_TEXT_CHARS = 1000
WAIT_AT_START_S = 8  # within the 10 s that TypeSafe's clients allow


class EngineEmbedder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # Threads of its own, since they may wait minutes for a download.
        self._opening = ThreadPoolExecutor(2, "open")

    async def embed(self, variant: Variant, texts: Sequence[str], cache: bool = True) -> Embedded:
        encoder = await self.open(variant)
        started = time.perf_counter()
        short = sum(map(len, texts)) <= SHORT_TEXT_CHARS
        read = await offload(lambda: encoder.texts(texts), trivial=short)
        tokenize_s = time.perf_counter() - started
        rows = [text.row for text in read]
        scored = await asyncio.wrap_future(self._engine.submit(variant.key, rows, cache))
        timing = Timing(tokenize_s, scored.queue_s, scored.inference_s)
        return Embedded(read, np.concatenate(scored.logits), timing)

    async def open(self, variant: Variant) -> Encoder:
        engine = self._engine
        model = engine.models.encoders.get(variant.key)
        if model and (model.runner or not self._loads_ahead):
            return model.checkpoint
        opening = asyncio.wrap_future(self._opening.submit(self._open, variant))
        try:
            return await asyncio.wait_for(opening, None if engine.ready else WAIT_AT_START_S)
        except TimeoutError:
            raise UnavailableError("The encoder is still downloading.", retry_after=2) from None

    def _open(self, variant: Variant) -> Encoder:
        if self._engine.device_picked.exception():
            raise UnavailableError("The model has stopped.", retry_after=10)
        model = self._engine.models.open_encoder(variant)
        if self._loads_ahead:
            self._engine.loader.load_encoder(model)
        return model.checkpoint

    @property
    def _loads_ahead(self) -> bool:
        """Otherwise its first batch loads it, which holds up the queue but can make room."""
        settings = self._engine.settings
        return self._engine.ready and not (settings.on_demand or settings.memory_budget_bytes)

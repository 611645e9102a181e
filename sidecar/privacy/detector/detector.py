"""Screens every segment of new text, and has the encoder read the few that could be personal."""

import asyncio
import hashlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from cachetools import LRUCache

from checkpoints.encoder import Encoder, read_head
from sidecar.core.embedder import Floats
from sidecar.engine.embedder import EngineEmbedder
from sidecar.privacy.detector import VARIANT
from sidecar.privacy.detector.screen import Screen
from sidecar.privacy.detector.segments import LONGEST, segments, sentences
from sidecar.privacy.judge import Passages

SCREENED_AT_ONCE, READ_AT_ONCE = 512, 32
REMEMBERED_CLEAN = 200_000
DOUBTFUL = -5.0  # logits, of which 0 is private
ALONE = 0.5  # a sentence without its context needs a little more

Segment = tuple[bytes, str, bool]  # its passage's digest, its text, and whether to skip the screen


class Detector:
    def __init__(self, embedder: EngineEmbedder) -> None:
        self._embedder = embedder
        # By segment, so that a prompt in which one line has changed is not read again.
        self._clean: LRUCache[bytes, None] = LRUCache(REMEMBERED_CLEAN)

    async def first_private(self, passages: Passages) -> bytes | None:
        encoder, pending = await self._embedder.open(VARIANT), _segments(passages)
        while (suspects := await asyncio.to_thread(self._screen, encoder, pending)) is not None:
            unread = [each for each in suspects if _key(each[1]) not in self._clean]
            for start in range(0, len(unread), READ_AT_ONCE):
                if found := await self._first_of(unread[start : start + READ_AT_ONCE]):
                    return found
        return None

    @cached_property
    def _weights(self) -> dict[str, Floats]:
        return read_head(VARIANT)

    async def _first_of(self, suspects: list[Segment]) -> bytes | None:
        """A doubtful segment of a long text is read again in parts, as its neighbours dilute it."""
        parts: list[tuple[bytes, str]] = []
        logits = await self._read([text for _, text, _ in suspects])
        for (digest, text, is_short), logit in zip(suspects, logits, strict=True):
            if not logit < 0:  # or NaN
                return digest
            if logit > DOUBTFUL and not is_short:
                parts += [(digest, part) for part in sentences(text) if part != text]
        if parts:
            logits = await self._read([text for _, text in parts])
            for (digest, _), logit in zip(parts, logits, strict=True):
                if not logit < ALONE:
                    return digest
        self._clean.update(dict.fromkeys(_key(text) for _, text, _ in suspects))
        return None

    def _screen(self, encoder: Encoder, pending: Iterator[Segment]) -> list[Segment] | None:
        """The suspects among the next segments, or None once there are no more."""
        if not (batch := list(islice(pending, SCREENED_AT_ONCE))):
            return None
        rows = [text.row.ids for text in encoder.texts([text for _, text, _ in batch])]
        scores = Screen(self._weights).scores(rows)
        return [each for each, score in zip(batch, scores, strict=True) if each[2] or not score < 0]

    async def _read(self, texts: list[str]) -> Floats:
        embedded = await self._embedder.embed(VARIANT, texts, cache=False)
        if any(text.dropped for text in embedded.texts):
            raise ValueError("a segment does not fit the encoder's row")
        weight, features = self._weights["weight"], embedded.features
        width = len(weight) // 2
        first_and_mean = np.concatenate((features[:, :width], features[:, -width:]), axis=1)
        logits: Floats = np.einsum("sf,f->s", first_and_mean, weight) + self._weights["bias"]
        return logits


def _segments(passages: Passages) -> Iterator[Segment]:
    for digest, text in passages.items():
        is_short = len(text) <= LONGEST  # as what a person types is, and so cheap to read anyway
        yield from ((digest, segment, is_short) for segment in segments(text))


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()

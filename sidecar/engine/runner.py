"""One checkpoint's weights on one device: rows in, logits out."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from checkpoints.checkpoint import Checkpoint, Network
from checkpoints.encoder import Encoder
from checkpoints.questions import MAX_OPTIONS
from padding.batches import Batch, Logits, Row, blank, make_batch
from padding.ladder import Ladder, Shape
from sidecar.engine.hardware import Hardware, is_out_of_memory
from sidecar.engine.plan import Plan

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        checkpoint: Checkpoint | Encoder,
        plan: Plan,
        hardware: Hardware,
        on_batch: Callable[[Batch, int], None] = lambda batch, real_tokens: None,
        pause: Callable[[], None] = lambda: None,  # between the steps of loading and warming up
    ) -> None:
        self.checkpoint, self.plan = checkpoint, plan
        self._hardware, self._on_batch, self._pause = hardware, on_batch, pause
        self.ladder = ladder_for(checkpoint, plan)
        self._network = hardware.load(checkpoint, plan, pause)
        self._cold: deque[Shape] = deque()
        self._warmed_at: int | None = None  # the hardware's count of kernel drops

    def warm_up(self) -> None:
        """A GPU compiles kernels for each new shape, so let it see them all before any request."""
        self._start_warming()
        while self.is_cold:
            self._pause()
            self.warm_one_shape()

    @property
    def is_cold(self) -> bool:
        """Also once it has been warm, if the GPU has dropped its kernels since."""
        if self._warmed_at not in (None, self._hardware.kernel_drops):
            self._start_warming()
        return bool(self._cold)

    def warm_one_shape(self) -> None:
        shape = self._cold.popleft()
        try:
            self._network.logits(blank(shape), shallow=True)
        except Exception as error:
            self._cold.clear()
            if not is_out_of_memory(error):
                raise
            log.warning("Out of memory at %d tokens; warm-up stops there.", shape.tokens)

    def _start_warming(self) -> None:
        self._cold = deque(self.ladder.shapes() if self.ladder else ())
        self._warmed_at = self._hardware.kernel_drops

    def run_unguarded(self, rows: Sequence[Row]) -> list[Logits]:
        """For checks: exactly what the plan computes, with no retry in fp32, and uncounted."""
        batches = [
            make_batch(part, self.ladder) for part in _within_budget(rows, self.plan.token_budget)
        ]
        return [logits for batch in batches for logits in batch.split(self._network.logits(batch))]

    def run(self, rows: Sequence[Row]) -> list[Logits]:
        logits = self._run(self._network, rows)
        if self.plan.precision == "fp32" or all(np.isfinite(part).all() for part in logits):
            return logits
        log.warning("%s overflowed; running the batch again in fp32.", self.plan.precision)
        # Loaded for this batch alone: overflow is rare, and keeping it would triple the memory.
        wide = replace(self.plan, precision="fp32")
        try:
            return self._run(self._hardware.load(self.checkpoint, wide, lambda: None), rows)
        finally:
            self._hardware.release(wide)

    def _run(self, network: Network, rows: Sequence[Row]) -> list[Logits]:
        batches = _within_budget(rows, self.plan.token_budget)
        return [logits for batch in batches for logits in self._run_batch(network, batch)]

    def _run_batch(self, network: Network, rows: list[Row]) -> list[Logits]:
        batch = make_batch(rows, self.ladder)
        try:
            logits = network.logits(batch)
        except Exception as error:
            if len(rows) == 1 or not is_out_of_memory(error):
                raise
        else:
            self._on_batch(batch, sum(len(row.ids) for row in rows))
            return batch.split(logits)
        # Past the handler, so that its traceback no longer holds the failed activations.
        log.warning("Out of memory at %d tokens; splitting the batch.", batch.shape.tokens)
        self._hardware.release(self.plan)
        half = len(rows) // 2
        return self._run_batch(network, rows[:half]) + self._run_batch(network, rows[half:])


def ladder_for(checkpoint: Checkpoint | Encoder, plan: Plan) -> Ladder | None:
    if not plan.pad_buckets:
        return None
    return Ladder(
        plan.pad_buckets, checkpoint.max_len, 1 if isinstance(checkpoint, Encoder) else MAX_OPTIONS
    )


def _within_budget(rows: Sequence[Row], budget: int) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        if batch and size + row.size > budget:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += row.size
    if batch:
        yield batch

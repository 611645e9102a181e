"""Catches a GPU that has stopped computing. torch then returns old numbers or zeros."""

import time

import numpy as np

from checkpoints.checkpoint import Checkpoint
from padding.batches import Logits, Row
from sidecar.engine import parity
from sidecar.engine.runner import Runner

EVERY_S = 60
SHORTEST_SLEEP_S = 2
TOLERANCE = 0.02  # of the largest logit: the same kernels on the same shape barely vary


class KnownAnswer:
    """A short row, and what a runner that had just passed the parity gate said to it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        probes = parity.probe_rows(runner.checkpoint)
        row = probes[2 if isinstance(runner.checkpoint, Checkpoint) else 0]
        # Two of one shape, asked in turn, so that an answer left in a buffer is always wrong.
        self._rows = [row, Row(row.ids[::-1].copy(), row.markers, row.kind)]
        self._answers = [self._ask(row) for row in self._rows]
        self._checked = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._checked >= EVERY_S

    def holds(self) -> bool:
        self._checked = time.monotonic()
        return all(
            np.abs(self._ask(row) - known).max() <= TOLERANCE * np.abs(known).max()
            for row, known in zip(self._rows, self._answers, strict=True)
        )

    def _ask(self, row: Row) -> Logits:
        return self._runner.run_unguarded([row])[0]


class SleepDetector:
    """The monotonic clock stands still while the machine sleeps, and the calendar does not."""

    def __init__(self) -> None:
        self._lag = time.time() - time.monotonic()

    def has_slept(self) -> bool:
        """Since the last call."""
        before, self._lag = self._lag, time.time() - time.monotonic()
        return self._lag - before > SHORTEST_SLEEP_S

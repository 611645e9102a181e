"""Finds, verifies and opens each pinned encoder once, for any thread."""

import logging
import math
import threading
import time

from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from checkpoints.manifest import Pin
from checkpoints.sources import locate_encoder
from sidecar.core.errors import UnavailableError
from sidecar.core.settings import Settings

log = logging.getLogger(__name__)

RETRY_S = 600


class EncoderFiles:
    def __init__(self, settings: Settings) -> None:
        self._folder, self._offline = settings.encoder_folder, settings.offline
        # By revision, with a lock each so that one download does not hold up another encoder.
        self._locks: dict[str, threading.Lock] = {}
        self._opened: dict[str, Encoder] = {}
        self._failures: dict[str, tuple[float, str]] = {}

    def open(self, pin: Pin) -> Encoder:
        with self._locks.setdefault(pin.revision, threading.Lock()):
            if pin.revision not in self._opened:
                failed_at, why = self._failures.get(pin.revision, (-math.inf, ""))
                if time.monotonic() < failed_at + RETRY_S:
                    raise UnavailableError(why)
                try:
                    folder = locate_encoder(pin, self._folder, self._offline)
                except CheckpointError as error:
                    why = f"An encoder is not available ({pin.repo}). {error}"
                    self._failures[pin.revision] = time.monotonic(), why
                    log.warning("%s", why)
                    raise UnavailableError(why) from error
                self._opened[pin.revision] = Encoder.open(folder)
            return self._opened[pin.revision]

"""Downloads and verifies models off the model thread, which meanwhile answers with the others."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from checkpoints.checkpoint import Checkpoint
from checkpoints.errors import CheckpointError
from checkpoints.manifest import ENGLISH_ENCODER
from checkpoints.sources import locate
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.settings import Settings
from sidecar.engine.models import Models, Pause

log = logging.getLogger(__name__)

Chore = Callable[[Pause], None]  # work for the model thread, other than a batch


class Loader:
    def __init__(
        self, settings: Settings, models: Models, on_model_thread: Callable[[Chore], None]
    ) -> None:
        self._settings, self._models, self._on_model_thread = settings, models, on_model_thread
        self._one_at_a_time = threading.Lock()
        self.encoders_loaded: Future[None] = Future()  # never done if they are not

    def start_up(self, device_picked: Future[None]) -> None:
        """Smallest first, so that there is an answerer while Laya downloads."""
        settings = self._settings
        with suppress(UnavailableError):  # logged; beside the import of torch, to save time
            for variant in settings.preload:
                self._models.encoder_files.open(variant.pin)
        device_picked.result()
        steps = [self._load_encoders, self._load_checkpoints]
        # A memory budget goes to Laya first. An encoder still loads when it is asked for.
        for step in reversed(steps) if settings.memory_budget_bytes else steps:
            step()
        if not settings.lazy:
            self.require_an_answerer()
        if settings.preload and settings.checkpoints:
            with suppress(UnavailableError):  # only fetched, so that no request waits for it
                self._models.encoder_files.open(ENGLISH_ENCODER)

    def load_checkpoint(self, name: str) -> None:
        """Returns once it is served, or has failed."""
        settings, models = self._settings, self._models
        with self._one_at_a_time:
            if name not in models.pending:
                return
            offline = settings.offline or not settings.fetch_checkpoints
            try:
                checkpoint = Checkpoint.open(locate(name, settings.checkpoints[name], offline))
                self._on_model_thread(partial(models.serve, name, checkpoint))
            except CheckpointError as error:
                level = logging.ERROR if settings.fetch_checkpoints else logging.INFO
                log.log(level, "%s is not served: %s", name, error)
                models.failed = models.failed | {name: str(error)}

    def require_an_answerer(self) -> None:
        models = self._models
        if self._settings.needs_checkpoint and not (models.served or models.pending):
            if not self.encoders_loaded.done():
                raise SetupError("No checkpoint could be loaded; the reasons are above.")
            log.warning("Without Laya, packs answer what they know, and instant the rest.")

    def _load_checkpoints(self) -> None:
        for name in () if self._settings.lazy else self._settings.checkpoints:
            self.load_checkpoint(name)

    def _load_encoders(self) -> None:
        try:
            for variant in self._settings.preload:
                model = self._models.open_encoder(variant)
                self._on_model_thread(partial(self._models.admit, model))
        except UnavailableError:  # whose reason is in the log already
            log.error("Packs and instant are not served.")
        except CheckpointError as error:
            log.error("Packs and instant are not served. %s", error)
        else:
            if self._settings.preload:
                self.encoders_loaded.set_result(None)

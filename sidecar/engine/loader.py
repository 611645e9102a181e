"""Downloads and verifies models off the model thread, which meanwhile answers with the others."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.metadata import version

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from checkpoints.manifest import ENGLISH_ENCODER
from checkpoints.sources import locate
from checkpoints.weights import is_layer_matrix
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.settings import Settings
from sidecar.engine import allocator
from sidecar.engine.models import Model, Models, Pause
from sidecar.engine.plan import BYTES_PER_WEIGHT
from sidecar.engine.tuning import tuning_file

log = logging.getLogger(__name__)

Chore = Callable[[Pause], None]  # work for the model thread, other than a batch


class Loader:
    def __init__(
        self, settings: Settings, models: Models, on_model_thread: Callable[[Chore], None]
    ) -> None:
        self._settings, self._models, self._on_model_thread = settings, models, on_model_thread
        self._one_at_a_time = threading.Lock()
        names = () if settings.lazy else settings.checkpoints
        self._on_disk: dict[str, Future[Checkpoint]] = {name: Future() for name in names}
        self.encoders_loaded: Future[None] = Future()  # never done if they are not

    def start_up(self, device_picked: Future[None]) -> None:
        """Smallest first, so that there is an answerer while Laya downloads."""
        settings = self._settings
        # All that needs no torch is done while the model thread imports it.
        with suppress(UnavailableError):  # logged
            for variant in settings.preload:
                self._models.encoder_files.open(variant.pin)
        threading.Thread(target=self._open_those_on_disk, name="verify", daemon=True).start()
        with allocator.faulted_in(self._bytes_of_first_load()):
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
            try:
                self._on_model_thread(partial(models.serve, name, self._open(name)))
            except CheckpointError as error:
                level = logging.ERROR if settings.fetch_checkpoints else logging.INFO
                log.log(level, "%s is not served: %s", name, error)
                models.failed = models.failed | {name: str(error)}

    def load_encoder(self, model: Model[Encoder]) -> None:
        """Other models answer meanwhile. If it fails here, the request that needs it says why."""
        with suppress(CheckpointError):
            self._on_model_thread(partial(self._models.admit, model))

    def require_an_answerer(self) -> None:
        models = self._models
        if self._settings.needs_checkpoint and not (models.served or models.pending):
            if not self.encoders_loaded.done():
                raise SetupError("No checkpoint could be loaded; the reasons are above.")
            log.warning("Without Laya, packs answer what they know, and instant the rest.")

    def _open(self, name: str) -> Checkpoint:
        settings = self._settings
        if name in self._on_disk and not self._on_disk[name].exception():
            return self._on_disk[name].result()
        offline = settings.offline or not settings.fetch_checkpoints
        return Checkpoint.open(locate(name, settings.checkpoints[name], offline))

    def _open_those_on_disk(self) -> None:
        for name, opened in self._on_disk.items():
            try:
                source = self._settings.checkpoints[name]
                opened.set_result(Checkpoint.open(locate(name, source, offline=True)))
            except Exception as error:  # `_open` tries again, and reports it
                opened.set_exception(error)

    def _bytes_of_first_load(self) -> int:
        """If that is sure to be a checkpoint's, into the host's memory; else 0."""
        settings = self._settings
        on_cpu = settings.device == "cpu" or version("torch").endswith("+cpu")
        if not on_cpu or settings.preload or settings.on_demand or settings.memory_budget_bytes:
            return 0
        first = next(iter(self._on_disk.values()), None)
        if first is None or first.exception():
            return 0
        precision = settings.precision
        if precision == "auto":
            precision = "int8" if tuning_file().exists() else "fp32"  # the least that it may be
        shapes = first.result().shapes
        matrices = [shape for name, shape in shapes.items() if is_layer_matrix(name, shapes)]
        return sum(map(math.prod, matrices)) * BYTES_PER_WEIGHT[precision]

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

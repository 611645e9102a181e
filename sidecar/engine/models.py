"""Which checkpoints are served, and which of them are in memory. Run by the model thread."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from checkpoints.manifest import Variant
from sidecar.core.settings import Settings
from sidecar.engine.encoder_files import EncoderFiles
from sidecar.engine.hardware import Hardware
from sidecar.engine.metrics import Metrics
from sidecar.engine.plan import Plan, default_plan, with_options
from sidecar.engine.runner import Runner
from sidecar.engine.soundness import first_sound_runner
from sidecar.engine.tuning import choose_plan

log = logging.getLogger(__name__)

Weights = TypeVar("Weights", Checkpoint, Encoder)
Pause = Callable[[], None]


@dataclass
class Model(Generic[Weights]):
    """Other threads may read these fields, but never use the runner."""

    name: str
    checkpoint: Weights
    plan: Plan
    runner: Runner | None = None
    checked: bool = False
    warning: str | None = None  # why the plan is not the one asked for
    last_used: float = 0.0

    @property
    def weight_bytes(self) -> int:
        parameters = sum(map(math.prod, self.checkpoint.shapes.values()))
        return parameters * (4 if self.plan.precision == "fp32" else 2)


class Models:
    def __init__(self, settings: Settings, hardware: Hardware, metrics: Metrics) -> None:
        self._settings, self._hardware, self._metrics = settings, hardware, metrics
        # Replaced, never changed in place, so that other threads can iterate over them.
        self.served: dict[str, Model[Checkpoint]] = {}
        self.encoders: dict[str, Model[Encoder]] = {}  # by Variant.key
        self.failed: dict[str, str] = {}
        self.encoder_files = EncoderFiles(settings)
        self._opening = threading.Lock()
        self._device = "cpu"

    def pick_device(self) -> None:
        _, self._device = self._hardware.pick(self._settings.backend, self._settings.device)

    @property
    def pending(self) -> list[str]:
        """The checkpoints that are neither served nor known to fail."""
        settled = {*self.served, *self.failed}
        return [name for name in self._settings.checkpoints if name not in settled]

    def serve(self, name: str, checkpoint: Checkpoint, pause: Pause) -> None:
        model = Model(name, checkpoint, choose_plan(self._settings, checkpoint, self._hardware))
        self.admit(model, pause)
        self.served = self.served | {name: model}

    def open_encoder(self, variant: Variant) -> Model[Encoder]:
        """For any thread: it reads the tokenizer, and leaves the weights for later."""
        if variant.key not in self.encoders:
            files = self.encoder_files.open(variant.pin)
            encoder = replace(files, adapter=variant.adapter, max_len=variant.max_len)
            plan = with_options(default_plan("torch", self._device), self._settings)
            with self._opening:
                self.encoders = {variant.key: Model(variant.name, encoder, plan)} | self.encoders
        return self.encoders[variant.key]

    def get(self, name: str) -> Model[Any]:
        return self.served.get(name) or self.encoders[name]

    def runner(self, name: str) -> Runner:
        """Loads the checkpoint if need be, first unloading others to keep within the budget."""
        model = self.get(name)
        if model.runner is None:
            while not self._fits(model) and (loaded := self._loaded()):
                self._unload(min(loaded, key=lambda other: other.last_used), "the memory budget")
            return self._load(model)
        return model.runner

    def touch(self, name: str) -> None:
        self.get(name).last_used = time.monotonic()

    def unload_idle(self) -> None:
        limit = self._settings.idle_unload_s
        for model in self._loaded():
            if limit is not None and time.monotonic() - model.last_used >= limit:
                self._unload(model, "being idle")

    def admit(self, model: Model[Any], pause: Pause) -> None:
        """Loads it if it is to be warm. `pause` lets the models in memory answer meanwhile."""
        budget = self._settings.memory_budget_bytes
        if budget is not None and model.weight_bytes > budget:
            raise CheckpointError(
                f"Its weights take {model.weight_bytes / 1e9:.2g} GB in {model.plan.precision}, "
                "more than --memory-budget. Raise the budget."
            )
        if self._settings.on_demand or not self._fits(model):
            log.info("%s will load on demand.", model.name)
        elif not model.runner:
            # Work done in a pause may load a model too, which a budget could not account for.
            may_pause = budget is None and self._loaded()
            self._load(model, pause if may_pause else lambda: None)

    def _loaded(self) -> list[Model[Any]]:
        every = map(self.get, (*self.served, *self.encoders))
        return [model for model in every if model.runner]

    def _fits(self, model: Model[Any]) -> bool:
        budget = self._settings.memory_budget_bytes
        return budget is None or sum(m.weight_bytes for m in (model, *self._loaded())) <= budget

    def _unload(self, model: Model[Any], reason: str) -> None:
        model.runner = None
        self._hardware.release(model.plan)
        log.info("Unloaded %s for %s.", model.name, reason)

    def _load(self, model: Model[Any], pause: Pause = lambda: None) -> Runner:
        started = time.monotonic()
        on_batch = partial(self._metrics.count_batch, model.name)
        hardware = self._hardware
        start = partial(Runner, model.checkpoint, hardware=hardware, on_batch=on_batch, pause=pause)
        try:
            if model.checked or model.plan.device == "cpu":
                runner = start(model.plan)
            else:
                runner, model.warning = first_sound_runner(
                    model.checkpoint, model.plan, start, self._settings, hardware, pause
                )
                if model.warning:
                    log.warning("%s: %s", model.name, model.warning)
            hardware.release(runner.plan)  # before warm-up, whose kernels it would drop
            if self._settings.warm_up:
                runner.warm_up()
        except CheckpointError:
            raise
        except Exception as error:
            raise CheckpointError(
                f"{model.checkpoint.folder} failed to load with {model.plan} ({error}). "
                "Run `laya-sidecar doctor`; if memory is short, serve fewer checkpoints."
            ) from error
        model.runner, model.plan, model.checked = runner, runner.plan, True
        model.last_used = time.monotonic()
        log.info("Loaded %s in %.1f s: %s.", model.name, model.last_used - started, model.plan)
        return runner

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
from sidecar.engine import allocator
from sidecar.engine.encoder_files import EncoderFiles
from sidecar.engine.hardware import Hardware
from sidecar.engine.known_answer import KnownAnswer
from sidecar.engine.metrics import Metrics
from sidecar.engine.plan import BYTES_PER_WEIGHT, Plan, encoder_plan
from sidecar.engine.runner import Runner
from sidecar.engine.soundness import ParityGate, first_sound_runner, needs_check
from sidecar.engine.tuning import choose_plan

log = logging.getLogger(__name__)

Weights = TypeVar("Weights", Checkpoint, Encoder)
Pause = Callable[[], None]

WORKING_BYTES = 500_000_000  # for activations, beside a second copy of the weights


@dataclass
class Model(Generic[Weights]):
    """Other threads may read these fields, but never use the runner."""

    name: str
    checkpoint: Weights
    plan: Plan
    runner: Runner | None = None
    warning: str | None = None  # why the plan is not the one asked for
    last_used: float = 0.0
    known_answer: KnownAnswer | None = None  # on a GPU
    raced: bool = False

    @property
    def weight_bytes(self) -> int:
        parameters = sum(map(math.prod, self.checkpoint.shapes.values()))
        return parameters * BYTES_PER_WEIGHT[self.plan.precision]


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
        _, self._device = self._hardware.pick(self._settings)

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
            plan = encoder_plan(self._device, self._settings)
            with self._opening:
                self.encoders = {variant.key: Model(variant.name, encoder, plan)} | self.encoders
        return self.encoders[variant.key]

    def get(self, name: str) -> Model[Any]:
        return self.served.get(name) or self.encoders[name]

    def runner(self, name: str) -> Runner:
        """Loads the checkpoint if need be, first unloading others to keep within the budget."""
        model = self.get(name)
        if model.runner is None:
            while not self._fits(model) and (loaded := self.loaded()):
                self.unload(min(loaded, key=lambda other: other.last_used), "the memory budget")
            return self._load(model)
        return model.runner

    def touch(self, name: str) -> None:
        self.get(name).last_used = time.monotonic()

    def unload_idle(self) -> None:
        limit = self._settings.idle_unload_s
        for model in self.loaded():
            if limit is not None and time.monotonic() - model.last_used >= limit:
                self.unload(model, "being idle")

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
            may_pause = budget is None and self.loaded()
            self._load(model, pause if may_pause else lambda: None)

    def loaded(self) -> list[Model[Any]]:
        every = map(self.get, (*self.served, *self.encoders))
        return [model for model in every if model.runner]

    def _fits(self, model: Model[Any]) -> bool:
        budget = self._settings.memory_budget_bytes
        return budget is None or sum(m.weight_bytes for m in (model, *self.loaded())) <= budget

    def unload(self, model: Model[Any], reason: str) -> None:
        model.runner = model.known_answer = None
        self._hardware.release(model.plan)
        log.info("Unloaded %s for %s.", model.name, reason)

    def has_room_for_a_copy(self, model: Model[Any]) -> bool:
        """Within the budget, even if every other model is loaded meanwhile."""
        every = (model, *self.served.values(), *self.encoders.values())
        budget = self._settings.memory_budget_bytes
        within_budget = budget is None or sum(each.weight_bytes for each in every) <= budget
        return within_budget and self._hardware.free_bytes() >= model.weight_bytes + WORKING_BYTES

    def starter(self, model: Model[Any], pause: Pause) -> Callable[[Plan], Runner]:
        on_batch = partial(self._metrics.count_batch, model.name)
        return partial(
            Runner, model.checkpoint, hardware=self._hardware, on_batch=on_batch, pause=pause
        )

    def adopt(self, model: Model[Any], runner: Runner) -> None:
        model.known_answer = KnownAnswer(runner) if runner.plan.device != "cpu" else None
        model.runner, model.plan = runner, runner.plan
        model.last_used = time.monotonic()

    def _load(self, model: Model[Any], pause: Pause = lambda: None) -> Runner:
        started = time.monotonic()
        hardware, start = self._hardware, self.starter(model, pause)
        try:
            # A GPU is checked at every load: what it answers now becomes the known answer.
            if needs_check(model.plan):
                gate = ParityGate(model.checkpoint, hardware, pause)
                runner, warning = first_sound_runner(
                    gate, model.plan, start, self._settings, hardware
                )
                if warning:
                    model.warning = warning
                    log.warning("%s: %s", model.name, warning)
            else:
                runner = start(model.plan)
            allocator.trim()  # the host's memory only, so that the GPU keeps its warm kernels
            if self._settings.warm_up:
                runner.warm_up()
            self.adopt(model, runner)
        except CheckpointError:
            raise
        except Exception as error:
            raise CheckpointError(
                f"{model.checkpoint.folder} failed to load with {model.plan} ({error}). "
                "Run `laya-sidecar doctor`; if memory is short, serve fewer checkpoints."
            ) from error
        log.info("Loaded %s in %.1f s: %s.", model.name, model.last_used - started, model.plan)
        return runner

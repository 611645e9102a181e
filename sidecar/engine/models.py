"""Which checkpoints are served, and which of them are in memory. Run by the model thread."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from checkpoints.manifest import ENGLISH_ENCODER, Variant
from checkpoints.sources import locate
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.settings import Settings
from sidecar.engine import parity
from sidecar.engine.encoder_files import EncoderFiles
from sidecar.engine.hardware import Hardware
from sidecar.engine.metrics import Metrics
from sidecar.engine.plan import REFERENCE, Plan, default_plan, with_options
from sidecar.engine.runner import Runner
from sidecar.engine.tuning import choose_plan

log = logging.getLogger(__name__)

Weights = TypeVar("Weights", Checkpoint, Encoder)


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
        self._files = EncoderFiles(settings)
        self._opening = threading.Lock()
        self._device = "cpu"

    def open_all(self) -> None:
        settings = self._settings
        _, self._device = self._hardware.pick(settings.backend, settings.device)
        offline = settings.offline or not settings.fetch_checkpoints
        for name, source in settings.checkpoints.items():
            try:
                checkpoint = Checkpoint.open(locate(name, source, offline))
                model = Model(name, checkpoint, choose_plan(settings, checkpoint, self._hardware))
                self._admit(model)
            except CheckpointError as error:
                level = logging.ERROR if settings.fetch_checkpoints else logging.INFO
                log.log(level, "%s is not served: %s", name, error)
                self.failed = self.failed | {name: str(error)}
            else:
                self.served = self.served | {name: model}
        if settings.preload:
            self._preload_encoders()
        if settings.needs_checkpoint and not self.served:
            if not self.encoders:
                raise SetupError("No checkpoint could be loaded; the reasons are above.")
            log.warning("Without Laya, only the questions that a pack knows can be answered.")

    def open_encoder(self, variant: Variant) -> Encoder:
        """For any thread: it reads the tokenizer, and leaves the weights for later."""
        if variant.key not in self.encoders:
            encoder = replace(self._files.open(variant.pin), adapter=variant.adapter)
            plan = with_options(default_plan("torch", self._device), self._settings)
            with self._opening:
                self.encoders = {variant.key: Model(variant.name, encoder, plan)} | self.encoders
        return self.encoders[variant.key].checkpoint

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

    def _preload_encoders(self) -> None:
        try:
            for variant in self._settings.preload:
                self.open_encoder(variant)
                self._admit(self.encoders[variant.key])
        except (UnavailableError, CheckpointError) as error:
            logged = isinstance(error, UnavailableError)
            log.error("Packs are not served.%s", "" if logged else f" {error}")
            self.encoders = {}
        with suppress(UnavailableError):  # only fetched, so that no request waits for a download
            self._files.open(ENGLISH_ENCODER)

    def _admit(self, model: Model[Any]) -> None:
        budget = self._settings.memory_budget_bytes
        if budget is not None and model.weight_bytes > budget:
            raise CheckpointError(
                f"Its weights take {model.weight_bytes / 1e9:.2g} GB in {model.plan.precision}, "
                "more than --memory-budget. Raise the budget."
            )
        if self._settings.on_demand or not self._fits(model):
            log.info("%s will load on demand.", model.name)
        else:
            self._load(model)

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

    def _load(self, model: Model[Any]) -> Runner:
        started = time.monotonic()
        on_batch = partial(self._metrics.count_batch, model.name)
        start = partial(Runner, model.checkpoint, hardware=self._hardware, on_batch=on_batch)
        try:
            trusted = model.checked or model.plan.device == "cpu"
            runner = start(model.plan) if trusted else self._first_sound_runner(model, start)
            self._hardware.release(runner.plan)  # before warm-up, whose kernels it would drop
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

    def _first_sound_runner(self, model: Model[Any], start: Callable[[Plan], Runner]) -> Runner:
        """The GPU as planned, else in fp32, else (unless it was named) the CPU."""
        checkpoint, plan = model.checkpoint, model.plan
        rows = parity.probe_rows(checkpoint)
        reference = Runner(checkpoint, REFERENCE, self._hardware).run(rows)
        self._hardware.release(REFERENCE)
        problems: list[str] = []
        runner: Runner | None
        for candidate in dict.fromkeys((plan, replace(plan, precision="fp32"))):
            try:
                runner = start(candidate)
                gap = parity.worst_gap(checkpoint, rows, runner.run_unguarded(rows), reference)
                if gap <= parity.TOLERANCE:
                    break
                problem = f"is {gap:.3f} from CPU fp32, over the limit of {parity.TOLERANCE}"
            except RuntimeError as error:
                problem = f"failed ({error})"
            problems.append(f"{candidate.precision} on {candidate.device} {problem}")
            runner = None
            self._hardware.release(candidate)
        if runner is None:
            if self._settings.device != "auto":
                raise CheckpointError(f"{'; '.join(problems)}. Use --device cpu.")
            runner = start(with_options(REFERENCE, replace(self._settings, precision="fp32")))
        if problems:
            model.warning = f"{'; '.join(problems)}. Using fp32 on {runner.plan.device} instead."
            log.warning("%s: %s", model.name, model.warning)
        return runner

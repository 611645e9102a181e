"""The model thread. MPS aborts if two threads use it, so everything on a device happens here."""

import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress

import numpy as np

from checkpoints.errors import CheckpointError
from padding.batches import Row
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.logs import describe
from sidecar.core.settings import Settings
from sidecar.engine import allocator
from sidecar.engine.hardware import Hardware, is_out_of_memory
from sidecar.engine.loader import Chore, Loader
from sidecar.engine.metrics import Metrics
from sidecar.engine.models import Models
from sidecar.engine.scheduler import Scheduler, Scored, Work
from sidecar.engine.upkeep import Upkeep

log = logging.getLogger(__name__)

DEVICE_ERRORS_IN_A_ROW = 3
IDLE_CHECK_S = 1.0
TRIM_EVERY_S = 10


class Engine:
    def __init__(self, settings: Settings, hardware: Hardware | None = None) -> None:
        self.settings = settings
        self.metrics = Metrics()
        hardware = hardware or Hardware()
        self.models = Models(settings, hardware, self.metrics)
        self.loader = Loader(settings, self.models, self._on_model_thread)
        self.device_picked: Future[None] = Future()  # from then on, work can be submitted
        self.started: Future[None] = Future()  # done once warm, or with what prevented it
        self.stopped: Future[None] = Future()  # done once the thread ends, with what ended it
        self._scheduler = Scheduler(
            lambda name: self.models.get(name).plan.token_budget, settings.cache, self.metrics
        )
        self._upkeep = Upkeep(settings, hardware, self.models, self._scheduler.forget_answers)
        self._chores: deque[tuple[Chore, Future[None]]] = deque()
        self._fatal: BaseException | None = None  # from start-up; it ends the model thread
        self._closing = False
        self._device_errors = 0
        self._thread = threading.Thread(target=self._live, name="model", daemon=True)

    @property
    def ready(self) -> bool:
        return self.started.done() and not self.started.exception() and not self.stopped.done()

    def start(self) -> None:
        self._thread.start()
        threading.Thread(target=self._start_up, name="loader", daemon=True).start()

    def close(self, timeout: float | None = None) -> None:
        self._closing = True
        self._scheduler.close(UnavailableError("The sidecar is stopping.", retry_after=5))
        self._thread.join(timeout)

    def submit(self, checkpoint: str, rows: Sequence[Row], cache: bool = True) -> Future[Scored]:
        return self._scheduler.submit(checkpoint, rows, cache)

    def _start_up(self) -> None:
        try:
            self.loader.start_up(self.device_picked)
        except BaseException as error:
            self._fatal = error
            self._scheduler.wake()
        else:
            with suppress(InvalidStateError):  # the model thread has died meanwhile
                self.started.set_result(None)
            self._scheduler.wake()

    def _on_model_thread(self, chore: Chore) -> None:
        """Waits for it, and raises its CheckpointError."""
        done: Future[None] = Future()
        self._chores.append((chore, done))
        self._scheduler.wake()
        wait((done, self.stopped), return_when=FIRST_COMPLETED)
        if not done.done():
            raise UnavailableError("The model has stopped.")
        done.result()

    def _do_chores(self) -> None:
        if self._fatal:
            raise self._fatal
        while self._chores:
            chore, done = self._chores.popleft()
            try:
                chore(self._run_one_waiting)
            except CheckpointError as error:
                done.set_exception(error)
            else:
                done.set_result(None)

    def _run_one_waiting(self) -> None:
        if work := self._scheduler.take(0):
            self._run(work)

    def _pause_the_race(self) -> None:
        if self._closing:
            raise UnavailableError("The sidecar is stopping.")
        try:
            self._run_one_waiting()
        except Exception as error:  # it must end the thread, and not only the race
            self._fatal = error
            raise

    def _live(self) -> None:
        try:
            self.models.pick_device()
            self.device_picked.set_result(None)
            trimmed = time.monotonic()
            while not self._closing:
                self._do_chores()
                if self.started.done():
                    self._upkeep.race_one(self._pause_the_race)
                cold = self._upkeep.has_cold_shapes()
                if work := self._scheduler.take(0 if cold else IDLE_CHECK_S):
                    self._run(work)
                else:
                    self._upkeep.check_after_sleep()
                    self._upkeep.warm_one_shape()
                self.models.unload_idle()
                if work and time.monotonic() > trimmed + TRIM_EVERY_S:
                    allocator.trim()  # or the heap would stay as large as its worst moment
                    trimmed = time.monotonic()
        except BaseException as error:
            if not isinstance(error, SetupError):
                log.critical("The model thread died: %s", describe(error))
            self._scheduler.close(UnavailableError("The model has stopped.", retry_after=10))
            for step in (self.device_picked, self.started):
                with suppress(InvalidStateError):  # it was reached
                    step.set_exception(error)
            self.stopped.set_exception(error)
        else:
            self.stopped.set_result(None)

    def _run(self, work: Work) -> None:
        self._upkeep.check_after_sleep()
        try:
            runner = self.models.runner(work.checkpoint)
            started = time.perf_counter()
            logits = runner.run(work.rows)
        except Exception as error:
            self._fail(work, error)
            return
        finally:
            self.models.touch(work.checkpoint)
        if all(np.isfinite(part).all() for part in logits):
            self._device_errors = 0
            self._scheduler.finish(work, logits, time.perf_counter() - started)
            self._upkeep.check_if_due(work.checkpoint)  # after the answer, which need not wait
        else:
            self._fail(work, FloatingPointError())

    def _fail(self, work: Work, error: Exception) -> None:
        name = work.checkpoint
        if isinstance(error, CheckpointError):  # on demand; a restart would not mend it
            log.error("%s cannot be loaded: %s", name, error)
            self._scheduler.fail(work, UnavailableError(f"{name} cannot be loaded: {error}"))
            if self._upkeep.has_seen_a_fault:  # a new process may get the GPU back
                raise RuntimeError("the GPU has not recovered")
            return
        if isinstance(error, FloatingPointError):
            problem = "gave results that are not numbers, even in fp32. Run `laya-sidecar doctor`"
        elif is_out_of_memory(error):
            problem = "ran out of memory. Close other programs or set --memory-budget"
        else:
            problem = "hit a device error"
        log.error("%s %s: %s", name, problem, describe(error))
        self._scheduler.fail(work, UnavailableError(f"{name} {problem}.", retry_after=1))
        self._device_errors += 1
        if self._device_errors >= DEVICE_ERRORS_IN_A_ROW:
            log.critical("%d batches failed in a row; stopping.", self._device_errors)
            raise error


def started_engine(settings: Settings) -> Engine:
    engine = Engine(settings)
    engine.start()
    engine.started.result()
    return engine

"""What the model thread does for a GPU between batches: checks, warm-ups and the race."""

import logging
from collections.abc import Callable
from typing import Any

from checkpoints.checkpoint import Checkpoint
from sidecar.core.logs import describe
from sidecar.core.settings import Settings
from sidecar.engine import race
from sidecar.engine.hardware import Hardware
from sidecar.engine.known_answer import SleepDetector
from sidecar.engine.models import Model, Models, Pause
from sidecar.engine.plan import default_plan

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(
        self,
        settings: Settings,
        hardware: Hardware,
        models: Models,
        forget_answers: Callable[[], None],
    ) -> None:
        self._settings, self._hardware, self._models = settings, hardware, models
        self._forget_answers = forget_answers
        self._sleep = SleepDetector()
        self.has_seen_a_fault = False

    def check_after_sleep(self) -> None:
        if self._sleep.has_slept():
            for model in self._models.loaded():
                self._check(model)

    def check_if_due(self, name: str) -> None:
        model = self._models.get(name)
        if model.known_answer and model.known_answer.is_due:
            self._check(model)

    def has_cold_shapes(self) -> bool:
        return any(model.runner and model.runner.is_cold for model in self._models.loaded())

    def warm_one_shape(self) -> None:
        for model in self._models.loaded():
            if model.runner and model.runner.is_cold:
                model.runner.warm_one_shape()
                return

    def race_one(self, pause: Pause) -> None:
        """Each checkpoint once a process, and one at a time, since it takes a second copy."""
        waiting = (each for each in self._models.served.values() if each.runner and not each.raced)
        model = next(waiting, None)
        if model is None or not self._settings.warm_up:
            return
        model.raced = True
        if not race.is_undecided(model.checkpoint, model.plan, self._settings, self._hardware):
            return
        if not self._models.has_room_for_a_copy(model):
            log.info("No memory to spare for trying MLX on %s now.", model.name)
            return
        try:
            self._race(model, pause)
        except Exception as error:
            log.warning("MLX could not be tried on %s: %s", model.name, describe(error))
        won = model.plan.backend == "mlx"
        self._hardware.release(default_plan("torch" if won else "mlx", "mps"))

    def _race(self, model: Model[Checkpoint], pause: Pause) -> None:
        serving, start = self._models.runner(model.name), self._models.starter(model, pause)
        winner, reason = race.race_mlx(
            model.checkpoint, serving, start, self._settings, self._hardware, pause
        )
        if winner is not serving:
            self._models.adopt(model, winner)
            model.warning = None
        log.info("%s: %s. Serving with %s.", model.name, reason, model.plan)

    def _check(self, model: Model[Any]) -> None:
        try:
            if not model.known_answer or model.known_answer.holds():
                return
            problem = "gave a wrong answer to a known question"
        except Exception as error:
            problem = f"failed on a known question ({describe(error)})"
        log.error("The GPU %s. Answers since the last check may be wrong.", problem)
        self._forget_answers()
        # All share the GPU. Each meets the parity gate again when it is next needed.
        for each in self._models.loaded():
            if each.known_answer:
                self._models.unload(each, "a fault of the GPU")
        self.has_seen_a_fault = True

"""Finds a checkpoint's fastest plan, one setting at a time, each against the best so far.

Rivals run the same never-seen requests in turn, since a machine's speed drifts and a GPU's cost
for a new shape is part of what is being measured.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from checkpoints.checkpoint import Checkpoint
from padding.batches import Row
from padding.ladder import fine_buckets
from sidecar.core.settings import Settings
from sidecar.engine import parity
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import REFERENCE, Plan, default_plan, with_options
from sidecar.engine.race import MARGIN, speed_ratio
from sidecar.engine.runner import Runner
from sidecar.tools.measure import workloads
from sidecar.wire.typesafe import TypeSafeCall

RIVALS_EXPECTED = 8  # for sharing out the time


@dataclass(frozen=True)
class Trial:
    plan: Plan
    verdict: str


class Tuner:
    def __init__(
        self, checkpoint: Checkpoint, settings: Settings, hardware: Hardware, seconds: float
    ) -> None:
        self._checkpoint, self._settings, self._hardware = checkpoint, settings, hardware
        self._deadline, self._share = time.monotonic() + seconds, seconds / RIVALS_EXPECTED
        self._seeds = count()
        self._probe = parity.probe_rows(checkpoint) + self._rows(workloads.gateway(-1, 20))
        self._reference = Runner(checkpoint, REFERENCE, hardware).run(self._probe)
        self._best: Runner | None = None

    @property
    def winner(self) -> Plan | None:
        return self._best.plan if self._best else None

    def trials(self) -> Iterator[Trial]:
        settings = self._settings
        first = with_options(default_plan(*self._hardware.pick(settings)), settings)
        tried = {first}
        yield self._try(first)
        for vary in self._variations(first.device):
            # Whatever the user named stays as named.
            plan = with_options(vary(self.winner or first), settings)
            if plan not in tried:
                tried.add(plan)
                late = time.monotonic() > self._deadline
                yield Trial(plan, "not measured: out of time") if late else self._try(plan)

    def _variations(self, device: str) -> Iterator[Callable[[Plan], Plan]]:
        # MLX's CPU build exists to check logic, and is far too slow to be worth timing.
        if (
            self._settings.backend == "auto"
            and device != "cpu"
            and device in self._hardware.devices("mlx")
        ):
            yield lambda plan: replace(plan, backend="mlx", pad_buckets=())
        yield lambda plan: replace(plan, precision="fp32")
        yield lambda plan: replace(plan, precision="bf16" if device == "cpu" else "fp16")
        if device == "cpu" and self._settings.backend != "mlx" and self._hardware.has_int8():
            yield lambda plan: replace(plan, precision="int8")
        if device == "cpu":
            half = max(1, (os.cpu_count() or 1) // 2)
            yield lambda plan: replace(plan, threads=half if plan.backend == "torch" else None)
        yield lambda plan: replace(plan, pad_buckets=())
        yield lambda plan: replace(plan, pad_buckets=fine_buckets(plan.token_budget))
        if device != "cpu":
            yield lambda plan: replace(
                plan, pad_buckets=fine_buckets(plan.token_budget)[::-3][::-1]
            )
        usual = default_plan("torch", device).token_budget
        yield lambda plan: _with_budget(plan, usual // 2)
        yield lambda plan: _with_budget(plan, usual * 2)

    def _try(self, plan: Plan) -> Trial:
        try:
            rival = Runner(self._checkpoint, plan, self._hardware)
            rival.warm_up()
            speed = self._speed_ratio(self._best, rival) if self._best else None
            said = f"{speed:.2f}x the best so far" if speed else "the starting point"
            if speed and speed < MARGIN:
                return Trial(plan, f"no gain: {said}")
            logits = self._reference if plan == REFERENCE else rival.run_unguarded(self._probe)
        except (RuntimeError, MemoryError) as error:
            return Trial(plan, f"failed: {error}")
        gap = parity.measure_gap(self._checkpoint, self._probe, logits, self._reference)
        if gap.problem:
            return Trial(plan, f"rejected: it {gap.problem}")
        self._best = rival
        return Trial(plan, f"kept: {said}, {gap}")

    def _speed_ratio(self, best: Runner, rival: Runner) -> float:
        budgets = (best.plan.token_budget, rival.plan.token_budget)
        tokens = max(budgets) if budgets[0] != budgets[1] else 0
        seconds = min(self._deadline - time.monotonic(), self._share)
        rival.run(self._probe[:1])
        return speed_ratio(best, rival, lambda _: self._requests(tokens), seconds)

    def _requests(self, tokens: int) -> list[list[Row]]:
        """Everyday requests; or one of about `tokens`, since only a full batch tests a budget."""
        seed = next(self._seeds)
        words = 5 + seed * 7 % 40
        if tokens:
            return [self._rows(workloads.yes_no(seed, tokens // 128, 50 + words))]
        return [
            self._rows(workloads.yes_no(seed, 1, 2 * words)),
            self._rows(workloads.gateway(seed, words)),
        ]

    def _rows(self, body: workloads.Body) -> list[Row]:
        request, builder = TypeSafeCall(body).request, self._checkpoint.rows
        state = builder.state(request.state)
        return [builder.row(asked.question, state)[0] for asked in request.questions]


def _with_budget(plan: Plan, budget: int) -> Plan:
    return replace(plan, token_budget=budget, pad_buckets=plan.pad_buckets and fine_buckets(budget))

"""Checks a GPU or int8 against CPU fp32 before it serves, and steps down if the two disagree."""

from collections.abc import Callable
from dataclasses import replace

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from sidecar.core.settings import Settings
from sidecar.engine import parity
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import REFERENCE, Plan, default_plan, with_options
from sidecar.engine.references import Reference, reference_key, store_reference, stored_reference
from sidecar.engine.runner import Runner


def needs_check(plan: Plan) -> bool:
    return plan.device != "cpu" or plan.precision == "int8"


class ParityGate:
    """The CPU answers once for a model on a machine, since that takes an fp32 copy of it."""

    def __init__(
        self, checkpoint: Checkpoint | Encoder, hardware: Hardware, pause: Callable[[], None]
    ) -> None:
        self._checkpoint, self._rows = checkpoint, parity.probe_rows(checkpoint)
        self._key = reference_key(checkpoint, self._rows)
        self._reference = stored_reference(self._key) or self._ask_the_cpu(hardware, pause)

    def problem(self, runner: Runner) -> str | None:
        """Why the runner may not serve. A plan that has passed before answers one row only."""
        passed_before = str(runner.plan) in self._reference.passed
        if passed_before and self._gap(runner, 1).worst <= parity.MEAN_GAP:
            return None
        problem = self._gap(runner, len(self._rows)).problem
        if not problem and not passed_before:
            self._reference.passed.append(str(runner.plan))
            store_reference(self._key, self._reference)
        return problem

    def _gap(self, runner: Runner, count: int) -> parity.Gap:
        rows, expected = self._rows[:count], self._reference.logits[:count]
        return parity.measure_gap(self._checkpoint, rows, runner.run_unguarded(rows), expected)

    def _ask_the_cpu(self, hardware: Hardware, pause: Callable[[], None]) -> Reference:
        runner, values = Runner(self._checkpoint, REFERENCE, hardware, pause=pause), []
        for row in self._rows:  # one at a time, since the CPU takes seconds over them all
            pause()
            values.append(runner.run([row])[0].ravel().tolist())
        del runner
        hardware.release(REFERENCE)
        store_reference(self._key, Reference(values))
        return Reference(values)


def first_sound_runner(
    gate: ParityGate,
    plan: Plan,
    start: Callable[[Plan], Runner],
    settings: Settings,
    hardware: Hardware,
) -> tuple[Runner, str | None]:
    """As planned, else on torch, else in fp32, else on the CPU; and why, if not as planned."""
    candidates = [plan]
    if plan.backend == "mlx" and settings.backend == "auto":
        candidates.append(with_options(default_plan("torch", plan.device), settings))
    if plan.device != "cpu":
        candidates.append(replace(candidates[-1], precision="fp32"))
    problems: list[str] = []
    runner: Runner | None = None
    for candidate in dict.fromkeys(candidates):
        try:
            runner = start(candidate)
            if not (problem := gate.problem(runner)):
                break
        except RuntimeError as error:
            problem = f"failed ({error})"
        problems.append(f"{_in_words(candidate)} {problem}")
        runner = None
        hardware.release(candidate)
    if runner is None:
        if settings.device not in ("auto", "cpu"):
            raise CheckpointError(f"{'; '.join(problems)}. Use --device cpu.")
        runner = start(with_options(REFERENCE, replace(settings, precision="fp32")))
    warning = f"{'; '.join(problems)}. Using {_in_words(runner.plan)} instead."
    return runner, warning if problems else None


def _in_words(plan: Plan) -> str:
    return f"{plan.precision} on {'MLX' if plan.backend == 'mlx' else plan.device}"

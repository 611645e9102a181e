"""Checks a GPU against the CPU before it serves, and steps down if the two disagree."""

from collections.abc import Callable
from dataclasses import replace

from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.errors import CheckpointError
from padding.batches import Logits, Row
from sidecar.core.settings import Settings
from sidecar.engine import parity
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import REFERENCE, Plan, with_options
from sidecar.engine.runner import Runner


def first_sound_runner(
    checkpoint: Checkpoint | Encoder,
    plan: Plan,
    start: Callable[[Plan], Runner],
    settings: Settings,
    hardware: Hardware,
    pause: Callable[[], None],
) -> tuple[Runner, str | None]:
    """The GPU as planned, else in fp32, else (unless it was named) the CPU; and why, if not."""
    rows = parity.probe_rows(checkpoint)
    reference = _reference(Runner(checkpoint, REFERENCE, hardware, pause=pause), rows, pause)
    hardware.release(REFERENCE)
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
        hardware.release(candidate)
    if runner is None:
        if settings.device != "auto":
            raise CheckpointError(f"{'; '.join(problems)}. Use --device cpu.")
        runner = start(with_options(REFERENCE, replace(settings, precision="fp32")))
    warning = f"{'; '.join(problems)}. Using fp32 on {runner.plan.device} instead."
    return runner, warning if problems else None


def _reference(runner: Runner, rows: list[Row], pause: Callable[[], None]) -> list[Logits]:
    logits = []
    for row in rows:  # one at a time, since the CPU takes seconds over them all
        pause()
        logits += runner.run([row])
    return logits

"""Times two runners against each other, and with that picks MLX or torch on a Mac's first start."""

import logging
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import count

from checkpoints.checkpoint import Checkpoint
from padding.batches import Row
from sidecar.core.errors import SetupError
from sidecar.core.settings import Settings
from sidecar.engine import parity, tuning
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import Plan, default_plan, with_options
from sidecar.engine.runner import Runner
from sidecar.engine.soundness import ParityGate

log = logging.getLogger(__name__)

MARGIN = 1.05  # a rival must win by more than noise
HOPELESS = 1.5
LEAST_ROUNDS, MOST_ROUNDS = 2, 15
RACE_S = 4

Requests = list[list[Row]]


def speed_ratio(
    best: Runner,
    rival: Runner,
    rounds: Callable[[int], Requests],
    seconds: float,
    pause: Callable[[], None] = lambda: None,
) -> float:
    """How many times faster the rival is. They take turns, since a machine's speed drifts."""
    stop = time.monotonic() + seconds
    ratios: list[float] = []
    for number in count():
        requests, took = rounds(number), {}
        for runner in (best, rival) if number % 2 else (rival, best):
            pause()
            took[runner] = _time(runner, requests)
        ratios.append(took[best] / took[rival])
        enough = len(ratios) >= MOST_ROUNDS or time.monotonic() >= stop
        if max(ratios) < 1 / HOPELESS or (enough and len(ratios) >= LEAST_ROUNDS):
            break
    # Of an even count the lower middle, so that one lucky round of two decides nothing.
    return statistics.median_low(ratios)


def is_undecided(
    checkpoint: Checkpoint, plan: Plan, settings: Settings, hardware: Hardware
) -> bool:
    """Whether MLX could serve in place of `plan`, and nothing says yet if it should."""
    if settings.backend != "auto" or (plan.backend, plan.device) != ("torch", "mps"):
        return False
    try:
        return not tuning.stored_plan(checkpoint, "mps") and "mps" in hardware.devices("mlx")
    except SetupError:  # warned of when the plan was chosen; a winner could not be stored
        return False


def race_mlx(
    checkpoint: Checkpoint,
    serving: Runner,
    start: Callable[[Plan], Runner],
    settings: Settings,
    hardware: Hardware,
    pause: Callable[[], None],
) -> tuple[Runner, str]:
    """The winner, which is also stored, and why it won."""
    # Stored first: if MLX takes the process down, launchd's restart must not try it again.
    tuning.store_plan(checkpoint, default_plan("torch", "mps"))
    try:
        gate = ParityGate(checkpoint, hardware, pause)
        rival = start(with_options(default_plan("mlx", "mps"), settings))
        if problem := gate.problem(rival):
            return serving, f"MLX {problem}"
        rival.warm_up()
        rounds = partial(parity.everyday_requests, checkpoint)
        speed = speed_ratio(serving, rival, rounds, RACE_S, pause)
    except Exception:
        tuning.forget_plan(checkpoint, "mps")
        raise
    reason = f"MLX is {speed:.2f} times as fast as torch"
    if speed < MARGIN:
        return serving, reason
    tuning.store_plan(checkpoint, default_plan("mlx", "mps"))
    return rival, reason


def _time(runner: Runner, requests: Requests) -> float:
    started = time.perf_counter()
    for rows in requests:
        runner.run_unguarded(rows)
    return time.perf_counter() - started

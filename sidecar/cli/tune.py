"""`tune`: pick this machine's best settings."""

import logging

from checkpoints.errors import CheckpointError
from sidecar.cli import options
from sidecar.core.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 300


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "tune", "measure and store the fastest exact settings, for auto to use", "tune"
    )
    options.add_model_options(parser)
    parser.add_argument(
        "--seconds",
        type=options.positive_number,
        default=DEFAULT_SECONDS,
        help="after this, no new trial starts (default %(default)s)",
    )
    parser.set_defaults(run=lambda args: tune(options.settings(args), args.seconds))


def tune(settings: Settings, seconds: float = DEFAULT_SECONDS) -> int:
    from checkpoints.checkpoint import Checkpoint
    from checkpoints.sources import locate
    from sidecar.engine import tuning
    from sidecar.engine.hardware import Hardware
    from sidecar.tools.measure.tuner import Tuner

    hardware = Hardware()
    hardware.pick(settings)
    tuning.read_plans()  # a file that cannot be added to is better found now
    print(f"{tuning.machine()}; {tuning.libraries()}")
    stored = 0
    for name, source in settings.checkpoints.items():
        try:
            checkpoint = Checkpoint.open(locate(name, source, settings.offline))
        except CheckpointError as error:
            log.error("%s: %s", name, error)
            continue
        print(f"\n{name}", flush=True)
        tuner = Tuner(checkpoint, settings, hardware, seconds / len(settings.checkpoints))
        for trial in tuner.trials():
            print(f"  {trial.plan}: {trial.verdict}", flush=True)
        if tuner.winner:
            tuning.store_plan(checkpoint, tuner.winner)
            stored += 1
        print(
            f"  best: {tuner.winner or 'none is exact enough; try --device cpu --precision fp32'}"
        )
        del tuner  # before the next checkpoint loads
    if stored:
        print(f"\nStored in {tuning.tuning_file()}. A running service uses it after a restart.")
    return 0 if stored == len(settings.checkpoints) else 1

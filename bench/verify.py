"""Compares this machine's answers with upstream `laya`'s, on the published weights.

Upstream runs on the CPU in fp32. Every back end and device present then gets the same token rows.
One model is in memory at a time.
"""

import argparse
import gc
import sys
import warnings

from checkpoints.checkpoint import Checkpoint
from checkpoints.errors import CheckpointError
from checkpoints.questions import KINDS
from checkpoints.sources import locate
from sidecar.cli import options
from sidecar.core.gateway import QUESTIONS as ROUTING
from sidecar.engine import parity
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import REFERENCE, default_plan
from sidecar.engine.runner import Runner
from tests.support.samples import QUESTIONS, call, rows_of

EXACT = 2e-4  # upstream rounds to four places
CALLS = [
    call(),
    call({"flat": 12, "reported": "No hot water since Monday.", "visits": [None, True]}),
    call([{"turn": n, "said": f"The socket in room {n} still sparks."} for n in range(90)]),
    call("Die Heizung ist kalt.  Батарея холодная. 暖房が動きません。 🥶 [MASK] <mask>"),
    call({"request": "Rename this variable in three files."}, ROUTING),
    call({"request": "Plan the move of our ledger to a second region without downtime."}, ROUTING),
    call("", {"refund": QUESTIONS["refund"]}),
]


def upstream_results(folder):
    """Its token rows, and its probabilities, for every question."""
    import laya

    with warnings.catch_warnings(action="ignore"):
        agent = laya.load(str(folder), device="cpu")
    rows, answers = [], []

    def note_rows(module, arguments):
        ids, mask = arguments[:2]
        rows.extend(row[seen.bool()].tolist() for row, seen in zip(ids, mask, strict=True))

    agent.model.register_forward_pre_hook(note_rows)
    for body in CALLS:
        for answer in agent.system_one(body["state"], body["questions"])["answers"].values():
            yes = answer.get("noul")
            answers.append(
                list(answer["probabilities"].values()) if yes is None else [1 - yes, yes]
            )
    return rows, answers


def plans(hardware):
    yield REFERENCE
    for backend in ("torch", "mlx"):
        gpus = [device for device in hardware.devices(backend) if device != "cpu"]
        yield from (default_plan(backend, device) for device in gpus)


def verify(name, folder, hardware):
    expected_rows, expected = upstream_results(folder)
    gc.collect()
    checkpoint = Checkpoint.open(folder)
    rows = [row for body in CALLS for row in rows_of(checkpoint, body)]
    sound = sorted(row.ids.tolist() for row in rows) == sorted(expected_rows)
    print(f"{'ok' if sound else 'DIFFERS':8}{name}: {len(rows)} token rows", flush=True)
    decode = checkpoint.spec.temperatures.probabilities
    for plan in plans(hardware):
        try:
            logits = Runner(checkpoint, plan, hardware).run_unguarded(rows)
        except RuntimeError as error:
            agrees, said = False, f"failed ({error})"
        else:
            ours = [decode(KINDS[row.kind], each) for row, each in zip(rows, logits, strict=True)]
            gap = parity.compare(ours, expected)
            agrees = gap.worst <= EXACT if plan == REFERENCE else not gap.problem
            said = f"{gap}; {gap.changed} clear answers changed"
        hardware.release(plan)
        print(f"{'ok' if agrees else 'DIFFERS':8}{name}, {plan}: {said}", flush=True)
        sound &= agrees
    return sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_source_options(parser)
    args = parser.parse_args()
    sound = True
    for name, source in options.sources(args).items():
        try:
            sound &= verify(name, locate(name, source, args.offline), Hardware())
        except CheckpointError as error:
            print(f"MISSING {name}: {error}")
            sound = False
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())

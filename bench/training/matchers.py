"""Trains one of the filter's two adapters, and writes it into the package."""

import argparse
import random
from pathlib import Path

import torch
from safetensors.torch import save_file

from bench.training.adapter import Adaptable
from bench.training.lessons import (
    FieldLesson,
    SkillLesson,
    field_lessons,
    new_field_head,
    records,
    skill_lessons,
)
from bench.training.near_copies import imitations, refuse_near_copies
from checkpoints.encoder import Encoder
from checkpoints.sources import locate_encoder
from sidecar.filter.adapters import FOLDER, VARIANTS
from sidecar.tools.terminal import progress

FIELD_EPOCHS = 3  # skills get one: a second gained nothing on held-out catalogues
FROZEN_LAYERS = {"multilingual": 0, "english": 6}
ADAPTER_RATE, HEAD_RATE = 1e-3, 8e-3


def refuse_evaluation_data(other_payloads: list[Path]) -> None:
    payloads = {record["tool"]: record["payload"] for record in records("fields")}
    if alike := imitations(payloads, other_payloads):
        raise SystemExit(f"Remove these imitations of evaluation payloads first: {alike}")
    every = (record for folder in ("fields", "skills") for record in records(folder))
    refuse_near_copies((case["request"] for record in every for case in record["cases"]), [])


def train(name: str, precision: str) -> dict[str, torch.Tensor]:
    """The multilingual encoder learns fields and skills; the English one, skills alone."""
    random.seed(0)
    torch.manual_seed(0)
    fields = list(field_lessons()) if name == "multilingual" else []
    lessons: list[FieldLesson | SkillLesson] = [*skill_lessons(), *fields * FIELD_EPOCHS]
    random.shuffle(lessons)
    model = Encoder.open(locate_encoder(VARIANTS[name].pin, None, offline=False))
    sample = [random.choice(lesson.texts) for lesson in lessons]
    network = Adaptable(model, precision, FROZEN_LAYERS[name], sample)
    head = new_field_head(len(network.mean), fields[0].facts.shape[2]) if fields else {}
    groups = [{"params": [*tensors.values()]} for tensors in (network.adapter, head)]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        [ADAPTER_RATE, HEAD_RATE],
        len(lessons),
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    with progress(f"training {name}", len(lessons)) as advance:
        for lesson in lessons:
            optimizer.zero_grad()
            lesson.loss(network.vectors(lesson.texts), head).backward()
            torch.nn.utils.clip_grad_norm_(network.adapter.values(), 1, error_if_nonfinite=True)
            optimizer.step()
            schedule.step()
            advance(1)
    return network.adapter | head | {"mean": network.mean, "spread": network.spread}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=VARIANTS)
    parser.add_argument("--precision", choices=("bf16", "fp32"), default="bf16")
    parser.add_argument(
        "--payloads",
        type=Path,
        nargs="*",
        default=[],
        help="folders of others' evaluation payloads",
    )
    args = parser.parse_args()
    refuse_evaluation_data(args.payloads)
    trained = train(args.name, args.precision)
    halved = {key: tensor.detach().half() for key, tensor in trained.items()}
    save_file(halved, FOLDER / f"{args.name}.safetensors")

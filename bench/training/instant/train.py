"""Trains `instant` and writes its adapter. Run it again with the same --state to resume."""

import argparse
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from bench.training.instant import examples
from bench.training.instant.student import LONGEST_STATE, Lesson, Student
from bench.training.near_copies import NearCopies
from checkpoints.encoder import Encoder
from checkpoints.sources import locate_encoder
from sidecar.decide.instant import VARIANT
from sidecar.decide.instant.head import STYLES
from sidecar.engine import allocator

SEED = 0
BATCH_TOKENS, USUAL_BATCH = 1500, 100  # a batch's distinct rows, and about how many examples
ADAPTER_RATE, HEAD_RATE, WARM_UP = 1e-3, 5e-4, 0.04
KEPT_SHARE = 0.8  # of what was learned: nearer the published weights, it does better on new tasks
SAVE_EVERY, VALIDATE_EVERY = 50, 500
TEMPERATURES = [2 ** (step / 16) for step in range(-16, 33)]

Judged = list[tuple[Lesson, Tensor]]  # each with its logits


def batches(
    student: Student, groups: Sequence[examples.Group], held_out: NearCopies
) -> Iterator[list[Lesson]]:
    batch: list[Lesson] = []
    for group in groups:
        lessons = (student.lesson(each) for each in group if each.state not in held_out)
        batch += [lesson for lesson in lessons if len(lesson.state) <= LONGEST_STATE]
        if sum(map(len, {row for lesson in batch for row in lesson.rows})) >= BATCH_TOKENS:
            yield batch
            batch = []
    if batch:
        yield batch


def train(
    student: Student, steps: Sequence[list[Lesson]], validation: list[Lesson], state: Path
) -> None:
    learned = [tensor for tensor in student.head.values() if tensor.requires_grad]
    adapter = list(student.network.adapter.values())
    groups = [{"params": adapter, "lr": ADAPTER_RATE}, {"params": learned, "lr": HEAD_RATE}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    done, losses, started = _resume(student, optimizer, state, len(steps)), [], time.monotonic()
    for number, batch in enumerate(steps[done:], start=done + 1):
        share = number / (len(steps) + 1)
        for group, rate in zip(optimizer.param_groups, (ADAPTER_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * min(share / WARM_UP, (1 - share) / (1 - WARM_UP))
        optimizer.zero_grad()
        loss = student.loss(batch)
        (loss / USUAL_BATCH).backward()
        torch.nn.utils.clip_grad_norm_(adapter + learned, 1, error_if_nonfinite=True)
        optimizer.step()
        losses.append(loss.item() / len(batch))
        if number % SAVE_EVERY == 0 or number == len(steps):
            saved = {"step": number, "of": len(steps), "tensors": student.tensors}
            torch.save(saved | {"optimizer": optimizer.state_dict()}, state.with_suffix(".part"))
            state.with_suffix(".part").replace(state)
            recent, minutes = (
                statistics.mean(losses[-SAVE_EVERY:]),
                (time.monotonic() - started) / 60,
            )
            print(
                f"step {number} of {len(steps)}: loss {recent:.3f}, {minutes:.1f} min", flush=True
            )
        if number % VALIDATE_EVERY == 0:
            print_accuracy(judge(student, validation))


@torch.no_grad()
def judge(student: Student, lessons: list[Lesson]) -> Judged:
    chunks = (lessons[start : start + 100] for start in range(0, len(lessons), 100))
    return [pair for chunk in chunks for pair in zip(chunk, student.logits(chunk), strict=True)]


def print_accuracy(judged: Judged) -> None:
    by_task = defaultdict(list)
    for lesson, logits in judged:
        by_task[lesson.task].append(int(logits.argmax()) == lesson.label)
    accuracy = {task: statistics.mean(right) for task, right in sorted(by_task.items())}
    macro = statistics.mean(share for task, share in accuracy.items() if "own/" not in task)
    each = ", ".join(f"{task} {share:.2f}" for task, share in accuracy.items())
    print(f"val {macro:.3f}: {each}", flush=True)


def temperature(judged: Judged, style: str) -> float:
    """Fitted on questions that training never saw, with each task counting the same."""
    by_task = defaultdict(list)
    for lesson, logits in judged:
        if lesson.wording.style == style:
            tempered = logits / torch.tensor(TEMPERATURES)[:, None]
            by_task[lesson.task].append(-tempered.log_softmax(1)[:, lesson.label])
    losses = [torch.stack(each).mean(0) for each in by_task.values()]
    return TEMPERATURES[int(torch.stack(losses).mean(0).argmin())]


def _resume(student: Student, optimizer: torch.optim.Optimizer, state: Path, steps: int) -> int:
    if not state.exists():
        return 0
    saved = torch.load(state)
    if saved["of"] != steps:
        raise SystemExit(f"{state} is from a run on other data. Delete it to start again.")
    with torch.no_grad():
        for name, tensor in student.tensors.items():
            tensor.copy_(saved["tensors"][name])
    optimizer.load_state_dict(saved["optimizer"])
    return int(saved["step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mix", type=Path, help="the folder with train.jsonl.gz and val.jsonl.gz")
    parser.add_argument("--state", type=Path, required=True, help="a file to keep progress in")
    parser.add_argument("--out", type=Path, default=VARIANT.adapter)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--precision", choices=("bf16", "fp32"), default="bf16")
    args = parser.parse_args()
    allocator.configure()
    torch.manual_seed(SEED)
    rng, mix = random.Random(SEED), examples.read_mix(args.mix / "train.jsonl.gz")
    encoder = Encoder.open(locate_encoder(VARIANT.pin, None, offline=False))
    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    student = Student(encoder, dtype, compiled=True)
    groups = [group for _ in range(args.epochs) for group in examples.epoch(mix, rng)]
    unseen = examples.read_mix(args.mix / "val.jsonl.gz") + examples.held_out_examples()
    held_out = NearCopies(each.state for each in unseen)
    steps = list(batches(student, groups, held_out))
    student.centre([rng.choice(batch) for batch in rng.choices(steps, k=300)])
    validation = list(map(student.lesson, unseen))
    train(student, steps, validation, args.state)
    for name, tensor in student.network.adapter.items():
        if name.endswith(".up"):
            tensor.data *= KEPT_SHARE
    judged = judge(student, validation)
    print_accuracy(judged)
    student.head["temperatures"] = torch.tensor([temperature(judged, style) for style in STYLES])
    save_file({name: each.detach().half() for name, each in student.tensors.items()}, args.out)


if __name__ == "__main__":
    main()

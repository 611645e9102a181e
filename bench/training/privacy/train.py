"""Trains the screen and the reader, and sets their thresholds on text held out of training."""

import argparse
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bench.training.privacy.examples import Bag, Texts, buried, disguised, read_texts
from bench.training.privacy.models import Reader, Screener
from checkpoints.encoder import Encoder
from checkpoints.sources import locate_encoder
from sidecar.privacy.detector import VARIANT
from sidecar.privacy.detector.segments import segments

PERSONAL, HARMLESS, CORPUS = 10, 12, 6  # bags in a step, times the schedule's scale
SCREEN_STEPS, SCREEN_RECALL = 900, 0.98
HARD_SHARE = 0.04  # of the corpus: what the screen finds most personal
# The held-out prompts were written to look personal, and a session of 40 KB has 170 segments.
PROMPT_ALARMS, SEGMENT_ALARMS = 0.013, 0.00025
CHUNK = 128


@dataclass(frozen=True)
class Schedule:
    steps: int
    scale: int
    rate: float
    decay: float


def bag_logits(model: Reader | Screener, bags: Sequence[Bag]) -> Tensor:
    flat = [segment for bag in bags for segment in bag]
    logits = torch.cat([model.logits(flat[n : n + CHUNK]) for n in range(0, len(flat), CHUNK)])
    owners = torch.tensor([index for index, bag in enumerate(bags) for _ in bag])
    return torch.full([len(bags)], -1e4).scatter_reduce(0, owners, logits, "amax")


def corpus_bags(texts: Texts) -> list[Bag]:
    distinct = dict.fromkeys(segment for text in texts.corpus for segment in segments(text))
    return [[segment] for segment in distinct]


def fit(model: Reader | Screener, texts: Texts, corpus: list[Bag], schedule: Schedule) -> None:
    rng = random.Random(0)
    optimizer = torch.optim.AdamW(
        model.tensors.values(), schedule.rate, weight_decay=schedule.decay
    )
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, schedule.rate, schedule.steps, pct_start=0.1, anneal_strategy="linear"
    )
    personal, harmless, sampled = (schedule.scale * n for n in (PERSONAL, HARMLESS, CORPUS))
    # Short of certainty, since some labels are matters of opinion.
    labels = torch.tensor([0.99] * personal + [0.002] * (harmless + sampled))
    for step in range(1, schedule.steps + 1):
        own = rng.sample(texts.personal, personal) + rng.sample(texts.harmless, harmless)
        bags = [disguised(text, texts, rng) for text in own] + rng.sample(corpus, sampled)
        loss = binary_cross_entropy_with_logits(bag_logits(model, bags), labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.tensors.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def hardest(screener: Screener, corpus: list[Bag]) -> list[Bag]:
    """The reader never meets the rest, so these are its harmless examples."""
    worst = bag_logits(screener, corpus).topk(int(HARD_SHARE * len(corpus))).indices
    return [corpus[index] for index in worst.tolist()]


@torch.no_grad()
def calibrated(screener: Screener, reader: Reader, held_out: Texts) -> dict[str, Tensor]:
    rng, corpus = random.Random(1), corpus_bags(held_out)
    hidden = [buried(text, rng.choice(held_out.corpus), rng) for text in held_out.personal]
    candidate = bag_logits(screener, hidden).quantile(1 - SCREEN_RECALL).item()
    passed = (bag_logits(screener, corpus) > candidate).tolist()
    screened_in = [bag for bag, passes in zip(corpus, passed, strict=True) if passes]
    read = {
        "personal": bag_logits(reader, [segments(text) for text in held_out.personal]),
        "buried": bag_logits(reader, hidden),
        "prompts": bag_logits(reader, [segments(text) for text in held_out.harmless]),
        "screened in": bag_logits(reader, screened_in),
    }
    limits = {"prompts": PROMPT_ALARMS, "screened in": SEGMENT_ALARMS * len(corpus) / sum(passed)}
    private = max(read[name].quantile(1 - share).item() for name, share in limits.items())
    print(
        f"the screen lets {sum(passed) / len(corpus):.1%} of the corpus in; reader at {private:.2f}"
    )
    for name, logits in read.items():
        shares = (f"{(logits > private + n).float().mean():.2%}" for n in (-2, -1, 0, 1))
        print(f"{name}: {len(logits)} held out; flagged at 2 below to 1 above: {', '.join(shares)}")
    return screener.export(candidate) | reader.export(private)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="from bench.training.privacy.corpus")
    parser.add_argument(
        "--cases", type=Path, nargs="*", default=[], help="others' evaluation cases"
    )
    parser.add_argument("--encoder", type=Path, help="a copy of the small encoder")
    parser.add_argument("--steps", type=int, default=700)
    parser.add_argument("--scale", type=int, default=1, help="of a step; a GPU affords 4")
    parser.add_argument("--out", type=Path, default=VARIANT.adapter)
    args = parser.parse_args()
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    torch.manual_seed(0)
    texts = read_texts(args.corpus, args.cases)
    encoder = Encoder.open(locate_encoder(VARIANT.pin, args.encoder, offline=False))
    screener, reader = Screener(encoder), Reader(encoder, torch.bfloat16)
    training = texts.part(held_out=False)
    corpus = corpus_bags(training)
    fit(screener, training, corpus, Schedule(SCREEN_STEPS, scale=4, rate=3e-3, decay=0.1))
    schedule = Schedule(args.steps, args.scale, rate=6e-4, decay=0.01)
    fit(reader, training, hardest(screener, corpus), schedule)
    tensors = calibrated(screener, reader, texts.part(held_out=True))
    save_file({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, args.out)


if __name__ == "__main__":
    main()

"""Accuracy and calibration of `instant` as it is served, on tasks that training never saw."""

import argparse
import asyncio
import statistics
from collections import defaultdict
from pathlib import Path

from bench import public_tasks
from bench.training.instant import examples
from bench.training.near_copies import NearCopies
from sidecar.core.decider import DecisionRequest
from sidecar.core.settings import Settings
from sidecar.decide.best import BestDecider
from sidecar.engine import allocator
from sidecar.engine.engine import started_engine
from sidecar.tools.learn.scoring import quality
from sidecar.wire.typesafe import read_questions


async def report(decider, title, cases):
    by_task = defaultdict(list)
    for case in cases:
        [asked] = questions = read_questions({"q": case.question})
        [answer] = (await decider.decide(DecisionRequest(case.state, questions, "instant"))).answers
        label = asked.labels.index(case.label) if isinstance(case.label, str) else int(case.label)
        by_task[case.task].append((answer.probabilities, label))
    print(f"\n{title}")
    figures = {task: measured(pairs) for task, pairs in by_task.items()}
    for task, found in figures.items():
        chance = statistics.mean(1 / len(given) for given, _ in by_task[task])
        print(
            f"  {task}: {found['accuracy']:.3f} (chance {chance:.2f}), "
            f"ECE {found['ece']:.3f}, {found['cases']} cases"
        )
    accuracy, ece = (statistics.mean(f[n] for f in figures.values()) for n in ("accuracy", "ece"))
    pooled = measured([pair for pairs in by_task.values() for pair in pairs])
    print(f"  mean of the tasks: {accuracy:.3f}, ECE {ece:.3f}; pooled ECE {pooled['ece']:.3f}")


def measured(pairs):
    widest = max(len(given) for given, _ in pairs)
    padded = [given + [0] * (widest - len(given)) for given, _ in pairs]
    return quality(padded, [label for _, label in pairs])


async def main(mix, corpora):
    decider = BestDecider(started_engine(Settings(checkpoints={}, needs_checkpoint=False)))
    await report(decider, "val", examples.read_mix(mix / "val.jsonl.gz"))
    await report(decider, "held-out model-labelled sets", examples.held_out_examples())
    if corpora:
        own = [row["state"] for each in examples.read_sets(held_out=False) for row in each["rows"]]
        public = [case.state for case in examples.read_mix(mix / "train.jsonl.gz")]
        trained_on = NearCopies(own + public)
        cases = [case for case in public_tasks.examples(corpora) if case.state not in trained_on]
        await report(decider, "other public sources", cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mix", type=Path, help="the folder with train.jsonl.gz and val.jsonl.gz")
    parser.add_argument("corpora", type=Path, nargs="?", help="nltk_data/corpora")
    allocator.configure()
    asyncio.run(main(**vars(parser.parse_args())))

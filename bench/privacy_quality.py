"""The privacy check's recall, false alarms and speed, beside a decider that reads every window.

The model-labelled cases are in bench/evaluation/privacy. Sessions are made of files from FOLDER,
which should hold source code and documentation that the detector was not trained on.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.training.near_copies import EVALUATION
from bench.training.privacy.corpus import pieces
from bench.training.privacy.examples import read_lines
from sidecar.cli.options import PRELOADED
from sidecar.core.config import Config
from sidecar.core.settings import Settings
from sidecar.decide.best import BestDecider
from sidecar.decide.providers import Providers
from sidecar.engine.engine import started_engine
from sidecar.privacy import detector
from sidecar.store.database import Database
from sidecar.store.marks import Marks


def session(results):
    messages = [{"role": "tool", "content": text} for text in results]
    return {"messages": [{"role": "user", "content": "Fix the failing test."}, *messages]}


def take(texts, size):
    taken = []
    while sum(map(len, taken)) < size:
        taken.append(texts.pop())
    return taken


def buried(text, host, rng):
    lines = host.split("\n")
    lines.insert(rng.randrange(len(lines) + 1), text)
    return session(["\n".join(lines)])


async def share_flagged(guard, name, bodies):
    verdicts = [await guard.inspect(body, small=False) for body in bodies]
    reasons = Counter(each.reason for each in verdicts if each.private)
    print(f"{name}: {reasons.total()} of {len(bodies)} flagged; {dict(reasons)}", flush=True)


async def seconds(guard, body):
    started = time.perf_counter()
    found = await guard.inspect(body, small=False)
    return time.perf_counter() - started, found.private


async def measure(ours, by_windows, texts, args):
    rng = random.Random(0)
    personal, harmless = (
        read_lines(EVALUATION / f"privacy/{n}.txt") for n in ("personal", "harmless")
    )
    for name, cases in (("personal", personal), ("harmless prompts", harmless)):
        await share_flagged(
            ours, name, [{"messages": [{"role": "user", "content": c}]} for c in cases]
        )
    await share_flagged(ours, "buried", [buried(text, texts.pop(), rng) for text in personal])
    sessions = [session(take(texts, 40_000)) for _ in range(args.sessions)]
    await share_flagged(ours, "sessions of 40 KB", sessions)
    for _ in range(args.timings):
        results = take(texts, 100_000)
        first, theirs = [await seconds(guard, session(results)) for guard in (ours, by_windows)]
        later = await seconds(ours, session([*results, "All 14 tests pass."]))
        print(f"100 KB, as (seconds, flagged): {first}; by windows {theirs}; a later turn {later}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessions", type=int, default=60)
    parser.add_argument("--timings", type=int, default=2)
    args = parser.parse_args()
    texts = list(pieces(args.folder, 3000, random.Random(1)))
    engine = started_engine(Settings(checkpoints={}, preload=(*PRELOADED, detector.VARIANT)))
    best, config = BestDecider(engine), Config.model_validate({"privacy": {"timeout": "10m"}})
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        ours, by_windows = (
            Providers(config, best, Marks(Database(Path(folder))), True, judge).guard
            for folder, judge in ((one, best.detector), (other, None))
        )
        asyncio.run(measure(ours, by_windows, texts, args))
    engine.close()


if __name__ == "__main__":
    main()

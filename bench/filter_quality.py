"""The filter and skills on bench/evaluation, tuned on one part and reported on two more."""

import argparse
import asyncio
import statistics
from collections import defaultdict

from sidecar.cli.options import PRELOADED
from sidecar.core.settings import Settings
from sidecar.decide.laya import LayaDecider
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import started_engine
from sidecar.filter import skills
from sidecar.filter.operations import Filter
from sidecar.tools.calibration import sweep
from sidecar.wire import exact
from tests.support.evaluation import filter_cases, skill_cases, terse_skill_cases


async def tune(operations):
    for name, cases in (
        ("embedding", filter_cases("calibration")),
        ("embedding", filter_cases("calibration", ["vendor-tasks.jsonl"])),
        ("skills", skill_cases("calibration")),
    ):
        for p in await sweep(operations, cases, name):
            print(
                f"{name} {p.threshold:g}: saved {p.saved:.1%}, lost {p.lost} of {p.needed}, "
                f"{p.after / len(cases):.2f} left a case"
            )


async def report(operations, engine, part):
    print(f"\n{part}")
    cases = filter_cases(part)
    for name in ("rules", "embedding"):
        [point] = await sweep(operations, cases, name, [operations.scorers[name].threshold])
        replies = [
            await operations.filter(case | {"scorer": name, "budget_ms": 60_000})
            for _, case in cases
        ]
        tokenizer = next(iter(engine.models.encoders.values())).checkpoint.tokenizer
        before, after = (
            sum(len(tokenizer.encode(exact.dumps(each["payload"])).ids) for each in side)
            for side in ([case for _, case in cases], replies)
        )
        mean = statistics.mean(1 - r["bytes_after"] / r["bytes_before"] for r in replies)
        print(
            f"{name}: {point.saved:.1%} of bytes ({mean:.1%} a task), "
            f"{1 - after / before:.1%} of tokens"
        )
        print(f"  kept {point.needed - point.lost} of {point.needed} paths in {len(cases)} tasks")
    await report_skills(operations, skill_cases(part))


async def report_vendors(operations):
    """Each payload counts once, however many tasks it has."""
    tasks = defaultdict(list)
    for part in ("calibration", "test", "fresh"):
        for at, case in filter_cases(part, ["vendor-tasks.jsonl"]):
            tasks[case["payload_file"]].append((at, case))
    threshold = operations.scorers["embedding"].threshold
    before = after = needed = lost = 0
    for cases in tasks.values():
        [point] = await sweep(operations, cases, "embedding", [threshold])
        before += point.before / len(cases)
        after += point.after / len(cases)
        needed += point.needed
        lost += point.lost
    print(f"{len(tasks)} payloads: {1 - after / before:.1%} of bytes, {lost} of {needed} lost")


async def report_skills(operations, cases):
    [point] = await sweep(operations, cases, "skills", [skills.THRESHOLD])
    precision = (point.needed - point.lost) / point.after
    print(f"skills: recall {point.kept:.1%}, precision {precision:.1%}")
    print(f"  {point.after / len(cases):.2f} loaded on average, {len(cases)} requests")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="sweep the calibration part")
    tuning = parser.parse_args().tune
    engine = started_engine(Settings(checkpoints={}, preload=PRELOADED))
    operations = Filter(EngineEmbedder(engine), LayaDecider(engine))
    if tuning:
        asyncio.run(tune(operations))
    else:
        for part in ("test", "fresh"):
            asyncio.run(report(operations, engine, part))
        print("\nvendors' payloads")
        asyncio.run(report_vendors(operations))
        print("\nterse descriptions")
        asyncio.run(report_skills(operations, terse_skill_cases("test")))
    engine.close()

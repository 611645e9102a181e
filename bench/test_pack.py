"""The built-in pack against upstream's default on the full-size stand-in, in turn and uncached."""

import statistics
import time

from bench.compare import ask, ratio, server
from sidecar.core.gateway import QUESTIONS
from tests.support.serving import sidecar
from tests.support.shared import shared_json


def test_the_gateways_short_prompts(full):
    prompts = [
        c["prompt"] for c in shared_json("gateway-bench/cases.json") if len(c["prompt"]) < 200
    ]
    bodies = [{"state": {"request": prompt}, "questions": QUESTIONS} for prompt in prompts]
    ours, theirs = [], []
    with (
        server("upstream", full) as (_, upstream, _),
        sidecar(full, "--on-demand", "--no-cache") as (_, client),
    ):
        client.post("/decisions", json=bodies[-1] | {"model": "pack/routing"}).raise_for_status()
        for body in bodies[:12]:
            theirs.append(ask(upstream, body)[0])
            time.sleep(0.3)  # upstream's threads spin for a moment after it answers
            started = time.perf_counter()
            reply = client.post("/decisions", json=body | {"model": "auto"})
            ours.append(time.perf_counter() - started)
            assert reply.json()["model"] == "pack/routing"
    print(f"\npack {statistics.median(ours) * 1000:.0f} ms, {ratio(theirs, ours):.0f}x, n = 12")

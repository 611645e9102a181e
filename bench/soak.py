"""10,000 requests of ever new lengths from 16 clients: none may fail, and memory may not creep.

The stand-in is small, but wide enough to take the same matrix path as the full-size models.
Arguments are passed on to `serve`.
"""

import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from sidecar.tools.measure.workloads import yes_no
from tests.support import standins
from tests.support.serving import metric, sidecar

CLIENTS, WARM_UP, REQUESTS, STEP = 16, 1000, 10_000, 1000


def main():
    with tempfile.TemporaryDirectory() as temporary:
        encoder = {"hidden_size": 256, "num_attention_heads": 4}
        folder = standins.english(Path(temporary), {"head_layers": 1}, encoder)
        with (
            sidecar(folder, *sys.argv[1:]) as (process, client),
            ThreadPoolExecutor(CLIENTS) as pool,
        ):

            def ask(seed):
                rng = random.Random(seed)
                body = yes_no(seed, rng.randint(1, 3), 4 + int(600 ** rng.random()))
                return client.post("/v1/systemone", json=body).status_code

            statuses, megabytes = Counter(), []
            for start in range(0, WARM_UP + REQUESTS, STEP):
                statuses.update(pool.map(ask, range(start, start + STEP)))
                megabytes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
                print(f"{start + STEP:6} requests  {megabytes[-1]:6.0f} MB", flush=True)
            shapes = metric(client, "laya_shapes_seen")
    growth = max(megabytes) / megabytes[0] - 1
    print(f"statuses {dict(statuses)}, {shapes:.0f} shapes, most growth after warm-up {growth:.1%}")
    return statuses.keys() != {200} or growth > 0.10


if __name__ == "__main__":
    sys.exit(main())

"""Scheduling, caching and scaling on the full-size stand-in, as ratios of interleaved runs."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from bench.compare import ask, peak_gb, ratio
from checkpoints import torch_linear
from checkpoints.checkpoint import Checkpoint
from checkpoints.weights import is_layer_matrix, tensor_shapes
from sidecar.tools.measure.workloads import WORKLOADS, yes_no
from tests.support.serving import sidecar


def test_a_short_request_behind_64_questions(full):
    shares = []
    with sidecar(full, "--no-cache") as (_, client), ThreadPoolExecutor() as pool:
        for seed in range(2):
            large, short = pool.submit(ask, client, yes_no(seed, 64, 57)), []
            for delay in (0.1, random.Random(seed).random()):  # first, just as a slice begins
                time.sleep(delay)
                short.append(ask(client, WORKLOADS["1 question"](100 + seed))[0])
            assert not large.done()
            shares += [took / large.result()[0] for took in short]
    print(f"\nshort behind long: worst {max(shares):.1%} of the long one's time, n = {len(shares)}")


def test_a_repeated_request(full):
    with sidecar(full) as (_, client):
        pairs = [[ask(client, WORKLOADS["gateway, short"](n)) for _ in range(2)] for n in range(5)]
    assert all(fresh[1]["answers"] == again[1]["answers"] for fresh, again in pairs)
    share = statistics.median(again[0] / fresh[0] for fresh, again in pairs)
    print(f"\nrepeated: {share:.2%} of a fresh request's time, n = 5")


def test_ten_times_the_questions(full):
    few, many, peaks = [], [], []
    with sidecar(full, "--no-cache") as (process, client):
        ask(client, yes_no(-1, 1, 57))
        for seed in range(2):
            for count, seconds in ((10, few), (100, many)):
                took, reply = ask(client, yes_no(seed, count, 57))
                assert len(reply["answers"]) == count
                seconds.append(took)
                peaks.append(peak_gb(process))
    print(f"\n100 against 10: {ratio(many, few):.1f}x, peak {peaks[0]:.2f} to {peaks[-1]:.2f} GB")


def test_share_of_the_matrix_multiply_limit(full):
    """The limit: every layer matrix times every token, at the best rate that any library shows."""
    shapes = tensor_shapes(Checkpoint.open(full).spec)
    weights = sum(
        shape[0] * shape[1] for name, shape in shapes.items() if is_layer_matrix(name, shapes)
    )
    x, weight = torch.randn(1024, 1024), torch.randn(3072, 1024)
    makers = [torch_linear.plain] + [torch_linear.onednn] * torch.backends.mkldnn.is_available()
    linears = [make(weight, None) for make in makers]

    def rate(linear):
        started = time.perf_counter()
        for _ in range(20):
            linear(x)
        return 20 * 2 * len(x) * weight.numel() / (time.perf_counter() - started)

    shares, rates = [], []
    with sidecar(full, "--no-cache", "--device", "cpu", "--precision", "fp32") as (_, client):
        for seed in range(7):
            rates.append(max(map(rate, linears)))
            took, reply = ask(client, WORKLOADS["gateway, short"](seed))
            shares.append(2 * weights * reply["usage"]["input_tokens"] / rates[-1] / took)
    assert min(shares) > 0
    print(
        f"\n{statistics.median(shares):.0%} of {statistics.median(rates) / 1e9:.0f} GFLOP/s, n = 7"
    )

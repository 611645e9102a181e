"""Latency over HTTP on the full-size stand-in, and the time spent outside the model."""

import json
import socket
import statistics
import time
from itertools import count

import pytest

from sidecar.tools.measure.workloads import WORKLOADS
from tests.support.serving import sidecar


@pytest.fixture(scope="module")
def client(full):
    with sidecar(full, "--no-cache") as (_, client):
        yield client


@pytest.mark.parametrize("workload", list(WORKLOADS)[:3])
def test_uncached(benchmark, client, workload):
    seeds = count()

    def ask():
        client.post("/decisions", json=WORKLOADS[workload](next(seeds))).raise_for_status()

    benchmark.pedantic(ask, rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("model", ["laya", "laya-auto"])
def test_time_outside_the_model(small, model):
    """The round trip on a bare socket, less inference. `laya-auto` adds language detection."""
    outside = []
    with (
        sidecar(small, "--no-cache") as (_, client),
        socket.create_connection(("127.0.0.1", client.base_url.port)) as connection,
    ):
        for seed in range(300):
            body = json.dumps(WORKLOADS["gateway, short"](seed) | {"model": model})
            head = f"POST /decisions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
            started, reply = time.perf_counter(), b""
            connection.sendall(f"{head}\r\n\r\n{body}".encode())
            while not reply.endswith(b"}}}"):
                reply += connection.recv(65536)
            took = (time.perf_counter() - started) * 1000
            usage = json.loads(reply.partition(b"\r\n\r\n")[2])["usage"]
            outside.append(took - usage["inference_ms"])
    assert min(outside) > 0
    print(f"\noutside the model, {model}: p50 {statistics.median(outside):.2f} ms, n = 300")

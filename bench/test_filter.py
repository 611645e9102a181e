"""The filter's speed, against upstream's 32-question call and against itself."""

import time

from bench.compare import ask, ratio, server
from sidecar.tools.measure.workloads import WORKLOADS
from tests.support.evaluation import payload
from tests.support.serving import sidecar


def timed(client, content, request):
    body = {"request": request, "payload": content, "budget_ms": 60_000}
    started = time.perf_counter()
    reply = client.post("/v1/filter", json=body)
    took = time.perf_counter() - started
    assert (reply.json()["scorer"], reply.json()["unscored"]) == ("embedding", 0)
    return took


def test_a_new_and_a_known_payload(small, full):
    """Each round has a new server, so that no path has been encoded before."""
    content, new, known = payload("payloads/github-pull-request-opened.json"), [], []
    with server("upstream", full) as (_, upstream, _):
        for turn in range(3):
            with sidecar(small) as (_, client):
                timed(client, {"loads": "the encoder " * 40}, "Hello")
                new.append(timed(client, content, "Who opened it, and can it be merged?"))
                known.append(timed(client, content, "Who opened it, and can it be merged?"))
            if turn == 1:
                theirs = ask(upstream, WORKLOADS["32 questions"](0))[0]
    print(
        f"\nnew {sorted(new)[1]:.2f} s: 1/{theirs / sorted(new)[1]:.0f} of upstream's 32 questions"
    )
    print(f"seen before: {ratio(new, known):.0f}x faster again, n = 3")


def test_ten_times_the_array(small):
    order, short, long = payload("payloads/shop-order.json"), [], []
    with sidecar(small) as (_, client):
        timed(client, [order], "Which shipped?")
        for _ in range(5):
            short.append(timed(client, [order] * 20, "Which shipped?"))
            long.append(timed(client, [order] * 200, "Which shipped?"))
    print(f"\nten times the array: {ratio(long, short):.1f}x, n = 5")

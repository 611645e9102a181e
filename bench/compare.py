"""laya-sidecar against upstream `laya`, both over HTTP, on the CPU and uncached.

Each request goes to every server in turn, in a rotating order, so that a machine whose speed
drifts slows them all alike. A ratio is the median of the ratios of single requests.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.standin import full_size
from sidecar.core.gateway import QUESTIONS
from sidecar.tools.measure.workloads import WORKLOADS
from tests.support.samples import probabilities
from tests.support.serving import free_port, launched, sidecar

SHORT_PROMPT_CHARS = 200
REFERENCE = "upstream"
# Without these, glibc's trimming costs upstream's bf16 mode much of its speed.
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
SERVERS = ("upstream", "upstream-bf16", "fp32", "bf16", "int8")


@contextmanager
def server(name, folder):
    """Yields the process, a client, and the seconds from launch to the first answer."""
    started = time.perf_counter()
    if name.startswith("upstream"):
        port = free_port()
        fastest = {"LAYA_CPU_AMP": "bf16"} | TUNED_ALLOCATOR if name.endswith("bf16") else {}
        command = [sys.executable, "-W", "ignore", "-m", "bench.upstream", folder, port]
        launch = launched(command, port, "/health", env=os.environ | fastest)
    else:
        options = ("--device", "cpu", "--precision", name, "--pad-buckets", "none", "--no-cache")
        launch = sidecar(folder, *options, stderr=subprocess.DEVNULL)
    with launch as (process, client):
        ask(client, WORKLOADS["1 question"](-1))
        yield process, client, time.perf_counter() - started


def ask(client, body):
    started = time.perf_counter()
    reply = client.post("/v1/systemone", json=body | {"model": "english"}, timeout=1800)
    seconds = time.perf_counter() - started
    return seconds, reply.raise_for_status().json()


def ratio(theirs, ours):
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def peak_gb(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        return float("nan")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def compare(label, bodies, clients):
    names = list(clients)
    seconds = {name: [] for name in names}
    gaps = {name: [] for name in names}
    for turn, body in enumerate(bodies):
        answers = {}
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            took, reply = ask(clients[name], body)
            seconds[name].append(took)
            answers[name] = probabilities(reply["answers"])
        for name in names:
            pairs = zip(answers[name], answers[REFERENCE], strict=True)
            gaps[name].append(max(abs(p - q) for p, q in pairs))
    print(f"\n{label}: n = {len(bodies)}, {reply['usage']['input_tokens']} tokens in the last")
    for name in names:
        ratios = [
            f"{ratio(seconds[peer], seconds[name]):.2f}x {peer}"
            for peer in names
            if peer.startswith("upstream")
        ]
        median = statistics.median(seconds[name]) * 1000
        print(
            f"  {name:14}{median:9.0f} ms  gap {max(gaps[name]):.4f}  {', '.join(ratios)}",
            flush=True,
        )


def launches(names, folder, rounds):
    seconds = {name: [] for name in names}
    for _ in range(rounds):  # none is a first start: each has run above
        for name in names:
            with server(name, folder) as (_, _, took):
                seconds[name].append(took)
    print(f"\nlaunch to first answer: n = {rounds}")
    for name in names:
        sooner = ratio(seconds[REFERENCE], seconds[name])
        print(f"  {name:14}{statistics.median(seconds[name]):9.1f} s   {sooner:.2f}x {REFERENCE}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", nargs="+", choices=SERVERS[1:], default=SERVERS[1:])
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--prompts", type=Path, help="system-one-router's cases.json, for its short ones"
    )
    parser.add_argument(
        "--rounds", type=int, default=7, help="a third of it for the long workloads"
    )
    parser.add_argument("--launches", type=int, default=3)
    args = parser.parse_args()
    names, folder = [REFERENCE, *args.servers], full_size()
    with ExitStack() as stack:
        running = {name: stack.enter_context(server(name, folder)) for name in names}
        clients = {name: client for name, (_, client, _) in running.items()}
        if args.prompts:
            prompts = [case["prompt"] for case in json.loads(args.prompts.read_bytes())]
            short = [prompt for prompt in prompts if len(prompt) <= SHORT_PROMPT_CHARS]
            bodies = [{"state": {"request": prompt}, "questions": QUESTIONS} for prompt in short]
            compare("the gateway's short prompts", bodies[: 2 * args.rounds], clients)
        for label in args.workloads:
            rounds = args.rounds if label in list(WORKLOADS)[:2] else -(-args.rounds // 3)
            compare(label, [WORKLOADS[label](seed) for seed in range(rounds)], clients)
        print("\npeak memory")
        for name, (process, _, _) in running.items():
            print(f"  {name:14}{peak_gb(process):9.2f} GB", flush=True)
    if args.launches:
        launches(names, folder, args.launches)


if __name__ == "__main__":
    main()

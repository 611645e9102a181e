"""The cases of `bench`, timed over HTTP with the cache off.

A reply holds logits read back from the device, so no timing can end before the device has.
"""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from padding.ladder import fine_buckets
from sidecar.tools.measure.child import child_sidecar
from sidecar.tools.measure.results import Measurement, Run
from sidecar.tools.measure.workloads import WORKLOADS, Body, yes_no

CASES = len(WORKLOADS) + 6
LOAD = 0.7  # of the rate that one client gets
PATIENCE = 6  # a case is skipped if one request would take this many times its allowance
TYPICAL_TOKENS = dict(zip(WORKLOADS, (92, 470, 1254, 5920), strict=True))
MIDDLE_LENGTH = 110  # words; new lengths lie evenly to both sides, up to 100 away

Series = tuple[httpx.Client, Callable[[int], Body]]


class Benchmark:
    def __init__(self, run: Run, arguments: Sequence[str], seconds: float, samples: int) -> None:
        self._run, self._seconds, self._samples = run, seconds, samples
        self._arguments = [*arguments, "--no-cache"]
        self._seeds = count()
        self._seconds_per_token = float("inf")  # the best seen, as one request can be unlucky

    def cases(self) -> Iterator[Measurement]:
        started = time.perf_counter()
        with child_sidecar(self._arguments) as client:
            self._ask(client, yes_no(-1, 1, 1))
            yield Measurement.of(
                "cold start", [time.perf_counter() - started], 0, note="launch to first answer"
            )
            detail = client.get("/healthz").json()["checkpoints"][self._run.checkpoint]
            run = self._run
            run.backend, run.device, run.precision = (
                detail[k] for k in ("backend", "device", "precision")
            )
            run.buckets = len(detail["pad_buckets"])
            self._ask(client, yes_no(-2, 1, 30))
            alone = {}
            for name, make in WORKLOADS.items():
                [alone[name]] = self._in_turn({name: (client, make)}, TYPICAL_TOKENS[name])
                yield alone[name]
            yield self._under_load(client, alone["gateway, short"])
            yield from self._shapes(client, detail["token_budget"])

    def _shapes(self, client: httpx.Client, budget: int) -> list[Measurement]:
        """Buckets against none, each on one length and on lengths that it has never seen."""
        names = [
            f"{padding}, {length} length"
            for padding in ("buckets", "no buckets")
            for length in ("repeated", "new")
        ]
        if skipped := self._too_slow(names, budget):
            return skipped
        opposite = "none" if self._run.buckets else ",".join(map(str, fine_buckets(budget)))
        offsets = [sign * distance for distance in range(1, 101) for sign in (1, -1)]
        first = next(self._seeds) + 1

        def repeated(seed: int) -> Body:
            return yes_no(seed, 1, MIDDLE_LENGTH)

        def new(seed: int) -> Body:
            return yes_no(seed, 1, MIDDLE_LENGTH + offsets[seed - first])

        with child_sidecar([*self._arguments, "--pad-buckets", opposite]) as other:
            clients = (client, other) if self._run.buckets else (other, client)
            for each in clients:
                self._ask(each, repeated(-3))
            series = [(each, make) for each in clients for make in (repeated, new)]
            return self._in_turn(dict(zip(names, series, strict=True)), 0, most=len(offsets))

    def _in_turn(
        self, series: Mapping[str, Series], tokens: int, most: int | None = None
    ) -> list[Measurement]:
        if skipped := self._too_slow(list(series), tokens):
            return skipped
        results: dict[str, list[tuple[float, int]]] = {name: [] for name in series}
        stop = time.monotonic() + self._seconds * len(series)
        for _ in range(min(self._samples, most or self._samples)):
            seed = next(self._seeds)
            for name, (client, make) in series.items():
                results[name].append(self._ask(client, make(seed)))
            if time.monotonic() > stop:
                break
        return [
            Measurement.of(name, [took for took, _ in rows], sum(tokens for _, tokens in rows))
            for name, rows in results.items()
        ]

    def _under_load(self, client: httpx.Client, alone: Measurement) -> Measurement:
        """Arrivals never wait for replies, and time counts from when each was due."""
        name = "gateway, short, under load"
        if not alone.requests_per_s:
            return Measurement(name, note=alone.note)
        rate, rng = LOAD * alone.requests_per_s, random.Random(0)
        arrivals = max(1, min(self._samples, round(3 * self._seconds * rate)))
        # Uniform times in a fixed span: Poisson arrivals at exactly this mean rate.
        offsets = sorted(rng.uniform(0, arrivals / rate) for _ in range(arrivals))

        def ask(body: Body, due: float) -> tuple[float, int]:
            tokens = self._ask(client, body)[1]
            return time.perf_counter() - due, tokens

        started, futures = time.perf_counter(), []
        with ThreadPoolExecutor(128) as pool:
            for offset in offsets:
                body = WORKLOADS["gateway, short"](next(self._seeds))
                time.sleep(max(0, started + offset - time.perf_counter()))
                futures.append(pool.submit(ask, body, started + offset))
        wall = time.perf_counter() - started
        answered = [future.result() for future in futures if not future.exception()]
        note = f"random arrivals at {rate:.2g}/s, {arrivals - len(answered)} failed"
        return Measurement.of(
            name, [t for t, _ in answered], sum(n for _, n in answered), wall, note
        )

    def _too_slow(self, names: list[str], tokens: int) -> list[Measurement]:
        estimate = tokens * self._seconds_per_token
        note = f"not measured: would take about {estimate:.0f} s; raise --seconds"
        slow = estimate > max(PATIENCE * self._seconds, 10)
        return [Measurement(name, note=note) for name in names] if slow else []

    def _ask(self, client: httpx.Client, body: Body) -> tuple[float, int]:
        started = time.perf_counter()
        response = client.post("/v1/systemone", json=body | {"model": self._run.checkpoint})
        took = time.perf_counter() - started
        tokens = response.raise_for_status().json()["usage"]["input_tokens"]
        self._seconds_per_token = min(self._seconds_per_token, took / tokens)
        return took, tokens

"""The cases of `bench`, timed over HTTP with the cache off, each within its allowance of time.

A reply holds logits read back from the device, so no timing can end before the device has.
"""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from padding.ladder import fine_buckets
from sidecar.core.errors import UnavailableError
from sidecar.engine.plan import default_plan
from sidecar.tools.measure.child import child_sidecar
from sidecar.tools.measure.results import Measurement, Run
from sidecar.tools.measure.workloads import WORKLOADS, Body, yes_no

CASES = len(WORKLOADS) + 6
START_S = 120  # for loading, which --seconds does not cover
LOAD = 0.7  # of the rate that one client gets
ARRIVAL_SHARE = 0.7  # of the allowance; the rest is for the queue to empty
HEADROOM = 1.5  # a round starts only if this many times the last one's time is left
TYPICAL_TOKENS = dict(zip(WORKLOADS, (92, 470, 1254, 5920), strict=True))
MIDDLE_LENGTH = 110  # words; new lengths lie evenly to both sides, up to 100 away
OUT_OF_TIME = "not measured: out of time; raise --seconds"

Series = tuple[httpx.Client, Callable[[int], Body]]
Timed = tuple[float, int]  # seconds, tokens


class Benchmark:
    def __init__(self, run: Run, arguments: Sequence[str], seconds: float, samples: int) -> None:
        self._run, self._seconds, self._samples = run, seconds, samples
        self._arguments = [*arguments, "--no-cache"]
        self._seeds = count()
        self._seconds_per_token = float("inf")  # the best seen, as one request can be unlucky
        self._abandoned = False  # a request, which the device may still be working on

    def cases(self) -> Iterator[Measurement]:
        started = time.perf_counter()
        with child_sidecar(self._arguments, START_S) as client:
            if not self._ask(client, yes_no(-1, 1, 1), time.monotonic() + self._seconds):
                raise UnavailableError(
                    f"one short question takes over {self._seconds:g} s; raise --seconds"
                )
            yield Measurement.of(
                "cold start", [time.perf_counter() - started], 0, note="launch to first answer"
            )
            budget = self._describe(client)
            alone: dict[str, Measurement] = {}
            for name, make in WORKLOADS.items():
                stop = time.monotonic() + self._seconds
                # The cold start's request is no guide to the first workload's time.
                tokens = TYPICAL_TOKENS[name] if alone else 0
                [alone[name]] = self._in_turn({name: (client, make)}, tokens, stop)
                yield alone[name]
            yield self._under_load(client, alone["gateway, short"])
            yield from self._shapes(client, budget)

    def _describe(self, client: httpx.Client) -> int:
        """Notes how the model runs, and returns the tokens in one of its batches."""
        run, health = self._run, client.get("/healthz").json()
        run.backend, run.device = health["backend"], health["device"]
        run.precision, run.buckets = health["precision"], len(health["pad_buckets"])
        usual = default_plan(run.backend, run.device).token_budget
        return int(health["checkpoints"].get(run.checkpoint, {}).get("token_budget", usual))

    def _shapes(self, client: httpx.Client, budget: int) -> list[Measurement]:
        """Buckets against none, each on one length and on lengths that it has never seen."""
        names = [
            f"{padding}, {length} length"
            for padding in ("buckets", "no buckets")
            for length in ("repeated", "new")
        ]
        allowance = self._seconds * len(names)  # which the second server's start counts against
        stop, tokens = time.monotonic() + allowance, 2 * MIDDLE_LENGTH * len(names)
        if skipped := self._too_slow(names, tokens, stop):
            return skipped
        opposite = "none" if self._run.buckets else ",".join(map(str, fine_buckets(budget)))
        offsets = [sign * distance for distance in range(1, 101) for sign in (1, -1)]
        first = next(self._seeds) + 1

        def repeated(seed: int) -> Body:
            return yes_no(seed, 1, MIDDLE_LENGTH)

        def new(seed: int) -> Body:
            return yes_no(seed, 1, MIDDLE_LENGTH + offsets[seed - first])

        try:
            with child_sidecar([*self._arguments, "--pad-buckets", opposite], allowance) as other:
                clients = (client, other) if self._run.buckets else (other, client)
                for each in clients:
                    self._ask(each, repeated(-3), stop)
                series = [(each, make) for each in clients for make in (repeated, new)]
                return self._in_turn(dict(zip(names, series, strict=True)), 0, stop, len(offsets))
        except UnavailableError as error:
            return [Measurement(name, note=f"not measured: {error}") for name in names]

    def _in_turn(
        self, series: Mapping[str, Series], tokens: int, stop: float, most: int | None = None
    ) -> list[Measurement]:
        if skipped := self._too_slow(list(series), tokens, stop):
            return skipped
        results: dict[str, list[Timed]] = {name: [] for name in series}
        for _ in range(min(self._samples, most or self._samples)):
            seed, started = next(self._seeds), time.monotonic()
            for name, (client, make) in series.items():
                if timed := self._ask(client, make(seed), stop):
                    results[name].append(timed)
            if time.monotonic() + HEADROOM * (time.monotonic() - started) > stop:
                break
        return [_measurement(name, timings) for name, timings in results.items()]

    def _under_load(self, client: httpx.Client, alone: Measurement) -> Measurement:
        """Arrivals never wait for replies, and time counts from when each was due."""
        name, stop = "gateway, short, under load", time.monotonic() + self._seconds
        if not alone.requests_per_s:
            return Measurement(name, note=alone.note)
        self._settle(client, stop)
        rate, rng = LOAD * alone.requests_per_s, random.Random(0)
        span = ARRIVAL_SHARE * (stop - time.monotonic())
        arrivals = max(0, min(self._samples, int(span * rate)))
        # Uniform times in a fixed span: Poisson arrivals at exactly this mean rate.
        offsets = sorted(rng.uniform(0, arrivals / rate) for _ in range(arrivals))

        def ask(body: Body, due: float) -> Timed | None:
            timed = self._post(client, body, stop)
            return (time.perf_counter() - due, timed[1]) if timed else None

        started, futures = time.perf_counter(), []
        with ThreadPoolExecutor(128) as pool:
            for offset in offsets:
                body = WORKLOADS["gateway, short"](next(self._seeds))
                time.sleep(max(0, started + offset - time.perf_counter()))
                futures.append(pool.submit(ask, body, started + offset))
        wall = time.perf_counter() - started
        results = [future.result() for future in futures if not future.exception()]
        answered = [timed for timed in results if timed]
        note = f"random arrivals at {rate:.2g}/s, {arrivals - len(answered)} failed or unfinished"
        return _measurement(name, answered, wall, note)

    def _too_slow(self, names: list[str], tokens: int, stop: float) -> list[Measurement]:
        estimate = tokens * self._seconds_per_token
        note = f"not measured: would take about {estimate:.2g} s; raise --seconds"
        slow = time.monotonic() + estimate > stop
        return [Measurement(name, note=note) for name in names] if slow else []

    def _ask(self, client: httpx.Client, body: Body, stop: float) -> Timed | None:
        self._settle(client, stop)
        return self._post(client, body, stop)

    def _settle(self, client: httpx.Client, stop: float) -> None:
        """Waits out an abandoned request, whose time would be added to the next one's."""
        if self._abandoned and self._post(client, yes_no(-2, 1, 1), stop):
            self._abandoned = False

    def _post(self, client: httpx.Client, body: Body, stop: float) -> Timed | None:
        """None if there is no reply by `stop`."""
        started, left = time.perf_counter(), stop - time.monotonic()
        if left <= 0:
            return None
        try:
            named = body | {"model": self._run.checkpoint}
            response = client.post("/v1/systemone", json=named, timeout=left)
        except httpx.TimeoutException:
            self._abandoned = True
            return None
        took = time.perf_counter() - started
        tokens = response.raise_for_status().json()["usage"]["input_tokens"]
        self._seconds_per_token = min(self._seconds_per_token, took / tokens)
        return took, tokens


def _measurement(name: str, timings: list[Timed], wall_s: float = 0, note: str = "") -> Measurement:
    if not timings:
        return Measurement(name, note=OUT_OF_TIME)
    seconds, tokens = zip(*timings, strict=True)
    return Measurement.of(name, seconds, sum(tokens), wall_s, note)

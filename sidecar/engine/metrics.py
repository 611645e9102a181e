"""Prometheus series. Labels come from closed sets, never from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from padding.batches import Batch
from padding.ladder import Shape

SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 120)
MOST_SHAPES_COUNTED = 10_000  # without buckets there is no end to them


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "Replies sent", "route", "status")
        self.tokenize = self._histogram("tokenize", "Choosing a checkpoint and tokenizing")
        self.queue_wait = self._histogram("queue_wait", "Waiting for the model, per request")
        self.inference = self._histogram("inference", "In the model, per request")
        self.rows = self._counter("rows", "Question rows by where the answer came from", "source")
        self.queued_tokens = Gauge("laya_queued_tokens", "Tokens waiting", registry=self.registry)
        self._batches = self._counter("batches", "Batches run", "checkpoint")
        self._real = self._counter("real_tokens", "Tokens of rows computed", "checkpoint")
        self._padding = self._counter("padding_tokens", "Padding computed", "checkpoint")
        self._shapes: set[Shape] = set()
        shapes = Gauge("laya_shapes_seen", "Distinct batch shapes run", registry=self.registry)
        shapes.set_function(lambda: len(self._shapes))

    def count_batch(self, checkpoint: str, batch: Batch, real_tokens: int) -> None:
        self._batches.labels(checkpoint).inc()
        self._real.labels(checkpoint).inc(real_tokens)
        self._padding.labels(checkpoint).inc(batch.shape.tokens - real_tokens)
        if len(self._shapes) < MOST_SHAPES_COUNTED:
            self._shapes.add(batch.shape)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"laya_{name}", description, labels, registry=self.registry)

    def _histogram(self, name: str, description: str) -> Histogram:
        return Histogram(
            f"laya_{name}_seconds", description, buckets=SECONDS, registry=self.registry
        )

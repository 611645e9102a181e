"""What a benchmark found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sidecar.core.percentile import percentile


@dataclass(frozen=True)
class Measurement:
    name: str
    samples: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    requests_per_s: float | None = None
    tokens_per_s: float | None = None
    note: str = ""

    @classmethod
    def of(
        cls, name: str, seconds: Sequence[float], tokens: int, wall_s: float = 0, note: str = ""
    ) -> "Measurement":
        """`wall_s` is for requests that overlapped."""
        milliseconds = [round(value * 1000, 2) for value in seconds]
        p50, p95, p99 = (percentile(milliseconds, percent) for percent in (50, 95, 99))
        elapsed = wall_s or sum(seconds)
        if not tokens:
            return cls(name, len(seconds), p50, p95, p99, note=note)
        rate = round(len(seconds) / elapsed, 3)
        return cls(name, len(seconds), p50, p95, p99, rate, round(tokens / elapsed), note)


@dataclass
class Run:
    """One checkpoint on one back end and device."""

    backend: str
    device: str
    checkpoint: str = ""
    source: str = ""
    precision: str = ""
    buckets: int = 0
    not_measured: str = ""  # why
    cases: list[Measurement] = field(default_factory=list)

    @property
    def title(self) -> str:
        title = f"{self.backend} on {self.device}"
        if self.precision:
            title += f", {self.precision}, {self.buckets or 'no'} buckets"
        if self.checkpoint:
            title += f": {self.checkpoint} ({self.source})"
        return title


@dataclass
class Results:
    machine: str
    libraries: str
    date: str
    runs: list[Run] = field(default_factory=list)
    version: int = 1

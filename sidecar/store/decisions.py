"""How many decisions each answerer gave, and how fast. It holds no text."""

import math
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sidecar.core.percentile import rank
from sidecar.store.database import Change, Database

STEP = 1.04  # times are counted in buckets, each this much above the last
WRITE_AFTER_S = 2
HOURS_LISTED = 7 * 24
NOBODY = ""  # the answerer of a call that got an error

Counts = Counter[tuple[int, str, int]]  # by hour, answerer and bucket


@dataclass(frozen=True)
class _Added:
    counts: Counts


class DecisionCounts:
    """A decision only adds to a counter in memory, which another thread writes a moment later."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: Counts = Counter()
        self._counting, self._flushing = threading.Lock(), threading.Lock()

    def add(self, answerer: str, seconds: float) -> None:
        bucket = round(math.log(max(seconds * 1000, 0.01), STEP))
        with self._counting:
            if not self._unwritten:
                timer = threading.Timer(WRITE_AFTER_S, self.flush)
                timer.daemon = True
                timer.start()
            self._unwritten[int(time.time() // 3600), answerer, bucket] += 1

    def flush(self) -> None:
        def apply(sql: sqlite3.Connection) -> None:
            sql.executemany(
                "INSERT INTO decisions VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET requests = requests + excluded.requests",
                [(*key, count) for key, count in counts.items()],
            )

        with self._flushing:
            with self._counting:
                counts, self._unwritten = self._unwritten, Counter()
            if counts:
                self._database.write(Change(apply, _Added(counts)))

    def summary(self) -> dict[str, Any]:
        self.flush()
        since = int(time.time() // 3600) - HOURS_LISTED
        waiting = self._database.waiting(_Added)
        # All the older hours as one, since only their sum is shown.
        query = (
            "SELECT max(hour, ?), answerer, bucket, sum(requests) FROM decisions GROUP BY 1, 2, 3"
        )
        rows = self._database.read(query, [since])
        rows += [(*key, count) for added in waiting for key, count in added.counts.items()]
        by_answerer: dict[str, Counter[int]] = defaultdict(Counter)
        by_hour: dict[str, Counter[int]] = defaultdict(Counter)
        for hour, answerer, bucket, count in sorted(rows):
            by_answerer[answerer][bucket] += count
            if hour > since and answerer != NOBODY:
                by_hour[f"{datetime.fromtimestamp(hour * 3600):%Y-%m-%d %H:%M}"][bucket] += count
        failed = by_answerer.pop(NOBODY, Counter()).total()
        return _figures(sum(by_answerer.values(), Counter())) | {
            "failed": failed,
            "by_answerer": {name: _figures(buckets) for name, buckets in by_answerer.items()},
            "by_hour": {hour: _figures(buckets) for hour, buckets in by_hour.items()},
        }


def _figures(buckets: Counter[int]) -> dict[str, Any]:
    latency = {f"p{percent}": _percentile(buckets, percent) for percent in (50, 99)}
    return {"requests": buckets.total(), "latency_ms": latency}


def _percentile(buckets: Counter[int], percent: int) -> float | None:
    place, passed = rank(buckets.total(), percent), 0
    for bucket in sorted(buckets):
        passed += buckets[bucket]
        if place is not None and passed > place:
            return round(STEP**bucket, 2)
    return None

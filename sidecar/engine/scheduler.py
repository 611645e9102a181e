"""The bounded queue: which rows run next, each distinct row once. It knows nothing of tensors.

A request that fits one batch is short; short requests are batched together, oldest first. The
others are large and run in slices, taking turns. While both kinds wait they alternate, so a short
request waits for one slice at most and a large one is never starved.
"""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from padding.batches import Logits, Row
from sidecar.core import limits
from sidecar.core.errors import UnavailableError
from sidecar.engine.metrics import Metrics

CACHED_ROWS, CACHED_BYTES = 20_000, 32 << 20
SLICES_PER_BUDGET = 2

Key = tuple[str, bytes]  # checkpoint, digest of the row: the cache holds no text


@dataclass(frozen=True)
class Scored:
    logits: list[Logits]  # in the order of the rows
    queue_s: float
    inference_s: float  # of the batches that it had a part in


@dataclass(eq=False)
class _Task:
    key: Key
    row: Row
    is_cached: bool
    jobs: set["_Job"] = field(default_factory=set)
    started: bool = False


@dataclass(eq=False)
class _Job:
    checkpoint: str
    keys: list[Key]
    future: Future[Scored] = field(default_factory=Future)
    results: dict[Key, Logits] = field(default_factory=dict)
    unfinished: set[_Task] = field(default_factory=set)
    unstarted: deque[_Task] = field(default_factory=deque)  # another job may start one first
    submitted: float = field(default_factory=time.perf_counter)
    inference_s: float = 0.0


@dataclass(frozen=True)
class Work:
    checkpoint: str
    tasks: list[_Task]

    @property
    def rows(self) -> list[Row]:
        return [task.row for task in self.tasks]


class Scheduler:
    def __init__(self, budget: Callable[[str], int], cache: bool, metrics: Metrics) -> None:
        self._budget, self._metrics = budget, metrics
        self._changed = threading.Condition()
        self._short: deque[_Job] = deque()
        self._large: deque[_Job] = deque()
        self._large_is_next = False
        self._woken = False
        self._tasks: dict[Key, _Task] = {}  # queued or running
        self._tokens = 0
        self._cache: LRUCache[Key, Logits] = LRUCache(CACHED_BYTES, getsizeof=_cached_size)
        self._keeps_results = cache
        self._closed: UnavailableError | None = None
        metrics.queued_tokens.set_function(lambda: self._tokens)

    def submit(self, checkpoint: str, rows: Sequence[Row], cache: bool = True) -> Future[Scored]:
        """Cancelling the future drops the rows that nobody else is waiting for."""
        job = _Job(checkpoint, [(checkpoint, _digest(row)) for row in rows])
        wanted = dict(zip(job.keys, rows, strict=True))
        with self._changed:
            if self._closed:
                raise UnavailableError(str(self._closed), self._closed.retry_after)
            cached = [key for key in wanted if key in self._cache]
            for key in cached:
                job.results[key] = self._cache[key]
                del wanted[key]
            new = {
                key: _Task(key, row, cache) for key, row in wanted.items() if key not in self._tasks
            }
            tokens = sum(len(task.row.ids) for task in new.values())
            if self._tokens + tokens > limits.QUEUED_TOKENS:
                raise UnavailableError("The queue is full. Try again shortly.", retry_after=1)
            self._tokens += tokens
            self._tasks |= new
            self._enqueue(job, [self._tasks[key] for key in wanted])
        self._metrics.rows.labels("model").inc(len(new))
        self._metrics.rows.labels("cache").inc(len(cached))
        self._metrics.rows.labels("shared").inc(len(rows) - len(new) - len(cached))
        job.future.add_done_callback(lambda _: self._forget(job))
        return job.future

    def take(self, timeout: float) -> Work | None:
        """The next batch, or None if there is none within `timeout`, or ever."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._woken or self._has_work(), timeout)
            self._woken = False
            if not self._has_work():
                return None
            large = not self._short or (bool(self._large) and self._large_is_next)
            self._large_is_next = not large
            return self._take_slice() if large else self._take_short()

    def wake(self) -> None:
        """Makes `take` return at once, even with nothing."""
        with self._changed:
            self._woken = True
            self._changed.notify()

    def forget_answers(self) -> None:
        with self._changed:
            self._cache.clear()

    def finish(self, work: Work, logits: Sequence[Logits], seconds: float) -> None:
        with self._changed:
            jobs = {job for task in work.tasks for job in task.jobs}
            for task, result in zip(work.tasks, logits, strict=True):
                self._remove(task)
                if self._keeps_results and task.is_cached:
                    self._cache[task.key] = result
                for job in task.jobs:
                    job.results[task.key] = result
                    job.unfinished.remove(task)
            for job in jobs:
                job.inference_s += seconds
                if not job.unfinished:
                    _answer(job)

    def fail(self, work: Work, error: UnavailableError) -> None:
        with self._changed:
            jobs = {job for task in work.tasks for job in task.jobs}
            for task in work.tasks:
                self._remove(task)
            for job in jobs:
                with suppress(InvalidStateError):  # cancelled meanwhile
                    job.future.set_exception(error)

    def close(self, error: UnavailableError) -> None:
        """Refuse new work, and fail all that is unanswered."""
        with self._changed:
            self._closed = self._closed or error
            for job in {job for task in self._tasks.values() for job in task.jobs}:
                with suppress(InvalidStateError):
                    job.future.set_exception(error)
            self._changed.notify()

    def _enqueue(self, job: _Job, tasks: list[_Task]) -> None:
        if not tasks:
            _answer(job)
            return
        for task in tasks:
            task.jobs.add(job)
        job.unfinished.update(tasks)
        job.unstarted.extend(tasks)
        short = _waiting_size(job) <= self._budget(job.checkpoint)
        (self._short if short else self._large).append(job)
        self._changed.notify()

    def _has_work(self) -> bool:
        for jobs in (self._short, self._large):
            while jobs and not _next_task(jobs[0]):
                jobs.popleft()
        return bool(self._short or self._large)

    def _take_short(self) -> Work:
        work = Work(self._short[0].checkpoint, [])
        room = self._budget(work.checkpoint)
        for job in self._short:
            # The oldest always runs, even if a fallback has shrunk the budget since it came.
            if job.checkpoint == work.checkpoint and (not work.tasks or _waiting_size(job) <= room):
                room -= _start(job, work, room)
        return work

    def _take_slice(self) -> Work:
        job = self._large[0]
        self._large.rotate(-1)
        work = Work(job.checkpoint, [])
        _start(job, work, self._budget(job.checkpoint) // SLICES_PER_BUDGET)
        return work

    def _forget(self, job: _Job) -> None:
        with self._changed:
            for task in job.unfinished:
                task.jobs.discard(job)
                if not task.jobs and not task.started:
                    self._remove(task)
            job.unfinished.clear()
            job.unstarted.clear()

    def _remove(self, task: _Task) -> None:
        del self._tasks[task.key]
        self._tokens -= len(task.row.ids)


def _cached_size(logits: Logits) -> int:
    """A share of the bytes at least, which bounds the number of rows too."""
    return max(logits.nbytes, CACHED_BYTES // CACHED_ROWS)


def _digest(row: Row) -> bytes:
    layout = f"{row.kind} {row.markers.tolist()}".encode()
    return hashlib.blake2b(layout + row.ids.tobytes(), digest_size=16).digest()


def _next_task(job: _Job) -> _Task | None:
    while job.unstarted and job.unstarted[0].started:
        job.unstarted.popleft()
    return job.unstarted[0] if job.unstarted else None


def _waiting_size(job: _Job) -> int:
    return sum(task.row.size for task in job.unstarted if not task.started)


def _start(job: _Job, work: Work, room: int) -> int:
    """Move the job's next rows into `work`, one at least if that is empty. Returns their size."""
    used = 0
    while (task := _next_task(job)) and (not work.tasks or used + task.row.size <= room):
        task.started = True
        work.tasks.append(task)
        used += task.row.size
    return used


def _answer(job: _Job) -> None:
    waited = time.perf_counter() - job.submitted - job.inference_s
    logits = [job.results[key] for key in job.keys]
    with suppress(InvalidStateError):  # cancelled meanwhile
        job.future.set_result(Scored(logits, max(0.0, waited), job.inference_s))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.core.errors import UnavailableError
from sidecar.engine import scheduler as module
from sidecar.engine.metrics import Metrics
from sidecar.engine.scheduler import Scheduler
from tests.support.samples import row


def scheduler(cache=True):
    return Scheduler(lambda checkpoint: 400, cache, Metrics())


def rows(*marks):
    return [row(100, mark) for mark in marks]


def finish(queue, work):
    """Each row's logit is its mark."""
    marks = [int(row.ids[0]) for row in work.rows]
    queue.finish(work, [np.float32([mark]) for mark in marks], 0.0)
    return marks


def step(queue):
    work = queue.take(0)
    return work and finish(queue, work)


def marks(future):
    return [int(logits[0]) for logits in future.result(0).logits]


def test_short_requests_go_between_slices_and_never_starve_the_large_one():
    queue = scheduler()
    large = queue.submit("english", rows(*range(6)))
    ran = [step(queue)]
    for mark in range(100, 104):
        queue.submit("english", rows(mark))
        ran.append(step(queue))
    assert ran == [[0, 1], [100], [2, 3], [101, 102], [4, 5]]
    assert marks(large) == list(range(6))


def test_large_requests_take_turns_and_checkpoints_never_mix():
    queue = scheduler()
    queue.submit("english", rows(*range(5)))
    queue.submit("english", rows(*range(10, 15)))
    assert [step(queue) for _ in range(3)] == [[0, 1], [10, 11], [2, 3]]
    queue = scheduler()
    for name, mark in (("english", 1), ("multilingual", 1), ("english", 2)):
        queue.submit(name, rows(mark))
    assert [step(queue) for _ in range(3)] == [[1, 2], [1], None]


def test_identical_rows_queued_or_running_are_computed_once():
    queue = scheduler(cache=False)
    first = queue.submit("english", rows(1, 2, 1))
    running = queue.take(0)
    second, third = queue.submit("english", rows(2, 3)), queue.submit("english", rows(3))
    first.cancel()
    second_batch = step(queue)
    assert (finish(queue, running), second_batch) == ([1, 2], [3])
    assert (marks(second), marks(third)) == ([2, 3], [3])
    queue.submit("english", rows(1))
    assert step(queue) == [1]


def test_the_cache_is_bounded_and_per_checkpoint(monkeypatch):
    monkeypatch.setattr(module, "CACHED_ROWS", 2)
    queue = scheduler()
    queue.submit("english", rows(1, 2))
    step(queue)
    assert marks(queue.submit("english", rows(1))) == [1]
    queue.submit("multilingual", rows(1))
    assert step(queue) == [1]
    queue.submit("english", rows(1, 2))
    assert step(queue) == [2]


def test_closing_fails_what_waits():
    queue = scheduler()
    waiting = queue.submit("english", rows(1))
    queue.close(UnavailableError("stopping"))
    assert isinstance(waiting.exception(0), UnavailableError)
    with pytest.raises(UnavailableError):
        queue.submit("english", rows(1))


actions = (
    st.lists(st.integers(0, 12), min_size=1, max_size=9)
    | st.sampled_from(["run", "fail"])
    | st.integers(0, 9)
)


@given(st.lists(actions, max_size=40), st.booleans())
def test_any_mix_of_arrivals_cancellations_and_failures_leaves_nothing_behind(script, cache):
    metrics = Metrics()
    queue, jobs, running = Scheduler(lambda _: 400, cache, metrics), [], None
    for action in script:
        if isinstance(action, list):
            jobs.append((queue.submit("english", rows(*action)), action))
        elif isinstance(action, int):
            jobs and jobs[action % len(jobs)][0].cancel()
        else:
            if running and action == "fail":
                queue.fail(running, UnavailableError("broken"))
            elif running:
                assert len(finish(queue, running)) <= 4
            running = queue.take(0)
    if running:
        finish(queue, running)
    while step(queue):
        pass
    for future, wanted in jobs:
        assert future.cancelled() or future.exception(0) or marks(future) == wanted
    assert metrics.registry.get_sample_value("laya_queued_tokens") == 0

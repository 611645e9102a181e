import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from sidecar.core import limits
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.engine.hardware import Hardware
from tests.support.hardware import Scripted
from tests.support.samples import call, nouls, row
from tests.support.serving import metric, running_engine, serving, wait_until

GPUS = ("mps", "cuda", "cpu")


def hold(engine, hardware):
    """Keeps the model thread inside a batch until the gate opens."""
    hardware.gate.clear()
    before = len(hardware.batches)
    future = engine.submit("english", [row(5, mark=999)])
    wait_until(lambda: len(hardware.batches) > before)
    return future


def test_waiting_requests_share_batches_within_the_budget(english):
    hardware = Scripted()
    with running_engine(english, hardware) as engine:
        hold(engine, hardware)
        futures = [engine.submit("english", [row(100, mark)]) for mark in range(25)]
        hardware.gate.set()
        assert len({future.result(30).logits[0].item() for future in futures}) == 25
    assert [batch.shape.tokens for batch in hardware.batches[1:]] == [1000, 1000, 500]
    assert len(hardware.threads) == 1
    assert threading.get_ident() not in hardware.threads


def test_the_event_loop_answers_and_an_abandoned_request_is_dropped(english):
    hardware = Scripted()
    with serving(english, hardware) as client, ThreadPoolExecutor() as pool:
        hardware.gate.clear()
        first = pool.submit(client.post, "/decisions", json=call())
        wait_until(lambda: hardware.batches)
        gone = pool.submit(client.post, "/decisions", json=nouls(50), timeout=1)
        wait_until(lambda: metric(client, 'laya_rows_total{source="model"}') == 53)
        assert isinstance(gone.exception(), httpx.ReadTimeout)
        wait_until(lambda: metric(client, "laya_queued_tokens") == hardware.batches[0].shape.tokens)
        hardware.gate.set()
        assert first.result().status_code == 200
    assert len(hardware.batches) == 1


@pytest.mark.parametrize(("limit", "value"), [("QUEUED_TOKENS", 200), ("OPEN_REQUESTS", 1)])
def test_overload_is_a_503_with_retry_after(english, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    hardware = Scripted()
    with serving(english, hardware) as client, ThreadPoolExecutor() as pool:
        hardware.gate.clear()
        first = pool.submit(client.post, "/decisions", json=call())
        wait_until(lambda: hardware.batches)
        refused = client.post("/decisions", json=nouls(4))
        hardware.gate.set()
        assert first.result().status_code == 200
        assert client.post("/decisions", json=nouls(4)).status_code == 200
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")


def test_alive_but_not_ready_until_warm(english):
    loading = threading.Event()

    class Slow(Hardware):
        def load(self, checkpoint, plan, pause):
            assert loading.wait(60)
            return super().load(checkpoint, plan, pause)

    with serving(english, Slow(), wait=False) as client:
        assert client.get("/healthz").json()["loaded"] == []
        assert client.get("/readyz").status_code == 503
        assert client.post("/decisions", json=call()).headers["retry-after"] == "2"
        loading.set()
        wait_until(lambda: client.get("/readyz").status_code == 200)


@pytest.mark.parametrize("present", [GPUS, GPUS[1:]])
def test_a_gpu_gets_fp16_and_every_shape_warmed(english, present):
    hardware = Scripted(devices=present)
    with running_engine(english, hardware, device="auto") as engine:
        model = engine.models.served["english"]
    assert (model.plan.device, model.plan.precision, model.warning) == (present[0], "fp16", None)
    assert hardware.warmed == model.runner.ladder.shapes()


def test_an_absent_device_is_an_error(english):
    with (
        pytest.raises(SetupError, match="no mps device"),
        running_engine(english, Scripted(), device="mps"),
    ):
        pass


def wrong_where(condition, value=None):
    def effect(plan, batch, logits):
        if not condition(plan):
            return logits
        return -3 * logits if value is None else np.full_like(logits, value)

    return Scripted(effect, GPUS)


@pytest.mark.parametrize("value", [None, np.nan])
def test_fp16_that_drifts_at_start_gives_way_to_fp32_loudly(english, caplog, value):
    with serving(
        english, wrong_where(lambda p: p.precision == "fp16", value), device="mps"
    ) as client:
        health = client.get("/healthz").json()
    assert (health["device"], health["precision"]) == ("mps", "fp32")
    assert "over the limit of 0.04" in health["checkpoints"]["english"]["warning"]
    assert "Using fp32 on mps instead" in caplog.text


def test_a_gpu_that_is_wrong_in_any_precision_is_left_only_if_it_was_not_named(english, caplog):
    hardware = wrong_where(lambda plan: plan.device == "mps")
    with running_engine(english, hardware, device="auto") as engine:
        assert engine.models.served["english"].plan.device == "cpu"
    with pytest.raises(SetupError), running_engine(english, hardware, device="mps"):
        pass
    assert "Use --device cpu" in caplog.text


def test_overflow_is_retried_in_fp32(english):
    hardware = Scripted(devices=GPUS)
    with running_engine(english, hardware, device="mps", cache=False) as engine:
        expected = engine.submit("english", [row(40)]).result(30).logits
        hardware.effect = wrong_where(lambda plan: plan.precision == "fp16", np.inf).effect
        assert engine.submit("english", [row(40)]).result(30).logits == expected
        assert hardware.loads[-1].precision == "fp32"
        hardware.effect = wrong_where(lambda plan: True, np.nan).effect
        with pytest.raises(UnavailableError, match="not numbers"):
            engine.submit("english", [row(40)]).result(30)


def test_bulk_work_takes_no_room_in_the_cache(english):
    hardware = Scripted()
    with running_engine(english, hardware) as engine:
        for mark, cache in ((1, True), (1, True), (2, False), (2, False)):
            engine.submit("english", [row(5, mark)], cache).result(30)
    assert [batch.ids[0] for batch in hardware.batches] == [1, 2, 2]

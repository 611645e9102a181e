"""What answers while Laya is on its way."""

import threading
from concurrent.futures import ThreadPoolExecutor

from checkpoints.checkpoint import Checkpoint
from sidecar.decide import instant
from sidecar.engine.hardware import Hardware
from tests.support.hub import fake_hub
from tests.support.samples import call
from tests.support.serving import COMMAND, free_port, launched, serving, wait_until

INSTANT, LAYA = "laya-sidecar/instant", "convaiinnovations/laya"


def test_instant_answers_during_the_download(folders, encoder, tmp_path, monkeypatch):
    port = free_port()
    with fake_hub(folders["english"]) as hub:
        hub.stall = True
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
        options = ["--port", port, "--encoder", encoder, "--log-file", tmp_path / "log"]
        with launched([COMMAND, "serve", *options], port, "/healthz") as (_, client):
            assert hub.stalled.wait(120)
            reply = client.post("/v1/systemone", json=call(model="auto")).json()
            named = client.post("/v1/systemone", json=call(model="laya"))
            health = client.get("/healthz").json()
            assert client.get("/readyz").status_code == 503
    assert (reply["model"], reply["routing"]["reason"]) == (INSTANT, "laya_loading")
    assert (named.status_code, named.headers["retry-after"]) == (503, "2")
    assert (health["state"], health["pending"][0]) == ("loading_laya", "english")
    assert f"with {INSTANT} while Laya downloads" in (tmp_path / "log").read_text()


def test_instant_answers_between_layas_tensors_and_then_gives_way(english):
    reading, finish = threading.Event(), threading.Event()

    class Slow(Hardware):
        def load(self, checkpoint, plan, pause):
            if isinstance(checkpoint, Checkpoint):
                reading.set()

            def slow_pause():
                while reading.is_set() and not finish.wait(0.01):
                    pause()

            return super().load(checkpoint, plan, slow_pause)

    with serving(english, Slow(), wait=False, packs=True, preload=(instant.VARIANT,)) as client:
        assert reading.wait(120)
        assert client.post("/decisions", json=call(model="auto")).json()["model"] == INSTANT
        finish.set()
        wait_until(lambda: client.get("/readyz").status_code == 200)
        assert client.post("/decisions", json=call(model="auto")).json()["model"] == LAYA
        assert client.get("/healthz").json()["state"] == "laya"


def test_a_request_that_comes_before_any_model_waits_for_instant():
    picking = threading.Event()

    class Slow(Hardware):
        def pick(self, settings):
            assert picking.wait(60)
            return super().pick(settings)

    options = {"wait": False, "packs": True, "preload": (instant.VARIANT,)}
    with serving({}, Slow(), **options) as client, ThreadPoolExecutor() as pool:
        early = pool.submit(client.post, "/decisions", json=call(model="auto"))
        assert client.get("/healthz").json()["state"] == "starting"
        picking.set()
        assert early.result().json()["model"] == INSTANT

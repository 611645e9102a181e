import math
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sidecar.core.address import listen
from sidecar.core.errors import UnavailableError
from tests.support.hardware import Scripted
from tests.support.samples import call, nouls, row
from tests.support.serving import (
    cli,
    free_port,
    launched,
    metric,
    running_engine,
    serving,
    sidecar,
    wait_until,
)
from tests.support.shared import ROOT


def loaded(client):
    return client.get("/healthz").json()["loaded"]


def test_on_demand_and_idle(english):
    with serving(english, on_demand=True, idle_unload_s=1, cache=False) as client:
        assert loaded(client) == []
        first = client.post("/decisions", json=call()).json()["answers"]
        assert loaded(client) == ["english"]
        wait_until(lambda: loaded(client) == [])
        assert client.post("/decisions", json=call()).json()["answers"] == first


def test_the_memory_budget_unloads_the_least_recently_used(folders, checkpoint):
    budget = int(sum(map(math.prod, checkpoint.shapes.values())) * 4 * 2.1)  # any two of the three
    with serving(folders, memory_budget_bytes=budget, cache=False) as client:
        assert loaded(client) == ["english", "multilingual"]
        for model in ("english", "typed-decisions"):
            assert client.post("/decisions", json=call(model=model)).status_code == 200
        assert loaded(client) == ["english", "typed-decisions"]


def test_out_of_memory_splits_the_batch(english):
    def scarce(plan, batch, logits):
        if batch.shape.tokens > 250:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 8.00 GB)")
        return logits

    rows = [row(100, mark) for mark in range(8)]
    hardware = Scripted()
    with running_engine(english, hardware, cache=False) as engine:
        whole = engine.submit("english", rows).result(30).logits
        hardware.effect = scarce
        split = engine.submit("english", rows).result(30).logits
        with pytest.raises(UnavailableError, match="out of memory"):
            engine.submit("english", [row(300)]).result(30)
    assert [part.item() for part in split] == pytest.approx(
        [part.item() for part in whole], abs=1e-5
    )


@pytest.mark.parametrize(("fault", "failures"), [("RuntimeError", 3), ("SystemExit", 1)])
def test_device_errors_or_a_dead_thread_end_the_process_non_zero(
    folders, tmp_path, fault, failures
):
    script = f"""
from checkpoints.torch_network import TorchNetwork
from sidecar.cli.main import main
def broken(self, batch, shallow=False):
    raise {fault}("the boiler")
TorchNetwork.logits = broken
main()"""
    port, log = free_port(), tmp_path / "log"
    command = [sys.executable, "-c", script, "serve", "--port", port, "--device", "cpu"]
    command += ["--checkpoint", f"english={folders['english']}", "--log-file", log]
    with launched(
        command, port, cwd=ROOT, env={"LAYA_SIDECAR_SUPERVISED": "1", "HOME": tmp_path}
    ) as (process, client):
        statuses = [client.post("/decisions", json=call()).status_code for _ in range(failures)]
        assert (statuses, process.wait(30)) == ([503] * failures, 1)
    assert "boiler" not in log.read_text()


def test_sigterm_loses_no_accepted_request(folders):
    with sidecar(folders["english"]) as (process, client), ThreadPoolExecutor(16) as pool:
        bodies = [nouls(12, f"Flat {n} is cold. " * 80) for n in range(16)]
        replies = [pool.submit(client.post, "/decisions", json=body) for body in bodies]
        wait_until(lambda: metric(client, "laya_rows_total") == 16 * 12)
        assert not all(reply.done() for reply in replies)
        process.send_signal(signal.SIGTERM)
        assert [len(reply.result().json()["answers"]) for reply in replies] == [12] * 16
        assert process.wait(30) == 0


def test_a_taken_port_is_a_clear_error():
    with listen("127.0.0.1", 0) as taken:
        result = cli("serve", "--offline", "--port", taken.getsockname()[1])
    assert (result.returncode, "already in use" in result.stderr) == (2, True)


def test_no_request_text_reaches_the_log(folders):
    with sidecar(folders["english"], stderr=subprocess.PIPE, text=True) as (process, client):
        client.post("/decisions?q=zebra", json=call("zebra"))
        client.post("/decisions", json=call("zebra", {"zebra": {"type": "zebra"}}))
        client.post("/zebra", content="{zebra", headers={"Origin": "zebra"})
        process.terminate()
        log = process.communicate(timeout=30)[1]
    assert "Stopped" in log
    assert "zebra" not in log

"""A scripted Mac over several starts: the stored check, the race, warm shapes and stale numbers."""

import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from checkpoints import torch_int8
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.engine import known_answer, parity, race, tuning
from sidecar.engine.hardware import is_out_of_memory
from sidecar.engine.plan import REFERENCE
from tests.support.hardware import Scripted
from tests.support.samples import row
from tests.support.serving import running_engine, wait_until

MAC = ("mps", "cpu")


def ask(engine, mark=0):
    return engine.submit("english", [row(40, mark)]).result(30).logits[0].item()


def test_the_gate_weighs_the_worst_gap_the_mean_and_changed_answers():
    def problem(*shifts, yes=0.7):
        answers = [[1 - yes + shift, yes - shift] for shift in shifts]
        return parity.compare(answers, [[1 - yes, yes]] * len(shifts)).problem

    assert problem(0.026, 0.002, 0.001, 0.003) is None
    assert "0.085" in problem(0.085, *[0] * 20)
    assert "on average" in problem(0.015, 0.015)
    assert "changes 1" in problem(0.03, 0, 0, 0, yes=0.52)
    assert problem(0.008, yes=0.504) is None


def test_a_second_start_asks_the_cpu_nothing_until_the_weights_change(english, tmp_path):
    folder = shutil.copytree(english["english"], tmp_path / "copy")

    def devices_loaded(effect=None):
        hardware = Scripted(effect, MAC)
        with running_engine({"english": folder}, hardware, device="auto"):
            return [(plan.device, plan.precision) for plan in hardware.loads]

    assert devices_loaded() == [("cpu", "fp32"), ("mps", "fp16")]
    assert devices_loaded() == [("mps", "fp16")]
    gone_wrong = devices_loaded(lambda plan, _, logits: logits * (plan.precision == "fp32"))
    assert gone_wrong == [("mps", "fp16"), ("mps", "fp32")]
    os.utime(folder / "model.safetensors")
    assert devices_loaded()[0] == ("cpu", "fp32")


def test_shapes_stay_warm_as_models_load_and_are_warmed_again_after_an_unload(folders):
    hardware = Scripted(devices=MAC, compute=False)
    with running_engine(folders, hardware, device="mps") as engine:
        served = engine.models.served
        every = {(name, shape) for name in served for shape in served[name].runner.ladder.shapes()}
        assert (hardware.kernels, len(hardware.warmed)) == (every, len(every))
        hardware.release(served["english"].plan)
        wait_until(lambda: hardware.kernels == every)


@pytest.fixture
def mac(monkeypatch):
    """Makes a Mac on whose clock a batch takes `mlx_s` on MLX and 1 on torch."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(race, "time", clock)

    def make(mlx_s, on_mlx=lambda logits: logits):
        def effect(plan, batch, logits):
            clock.now += mlx_s if plan.backend == "mlx" else 1
            return on_mlx(logits) if plan.backend == "mlx" else logits

        return Scripted(effect, MAC, mlx=True)

    return make


def after_the_race(folders, hardware, **options):
    with running_engine(folders, hardware, device="auto", **options) as engine:
        wait_until(lambda: engine.models.served["english"].raced)
        engine._on_model_thread(lambda pause: None)  # which has its turn once the race is over
        ask(engine)
        return engine.models.served["english"].plan.backend


@pytest.mark.parametrize(
    ("mlx_s", "sign", "winner"), [(0.4, 1, "mlx"), (0.99, 1, "torch"), (0.4, -3, "torch")]
)
def test_mlx_takes_over_only_if_faster_and_exact(english, checkpoint, mac, mlx_s, sign, winner):
    first = mac(mlx_s, lambda logits: sign * logits)
    assert after_the_race(english, first) == winner
    assert tuning.stored_plan(checkpoint, "mps").backend == winner
    assert (first.loads.count(REFERENCE), len(first.threads)) == (1, 1)
    second = mac(mlx_s)
    assert after_the_race(english, second) == winner
    assert [plan.backend for plan in second.loads] == [winner]
    assert bool(second.warmed) == (winner == "torch")


def test_requests_are_answered_during_the_race(english, mac):
    hardware, asked = mac(0.4), []
    with running_engine(english, hardware, wait=False, device="auto") as engine:
        effect = hardware.effect

        def ask_once_mlx_runs(plan, batch, logits):
            if plan.backend == "mlx" and not asked:
                asked.append(engine.submit("english", [row(40)]))
                asked[0].add_done_callback(lambda _: asked.append(model_backend()))
            return effect(plan, batch, logits)

        def model_backend():
            return engine.models.served["english"].plan.backend

        hardware.effect = ask_once_mlx_runs
        wait_until(lambda: len(asked) == 2 and model_backend() == "mlx")
    assert asked[1] == "torch"


def test_no_race_without_room_or_against_a_named_back_end(english, mac):
    cramped, named = mac(0.4), mac(0.4)
    cramped.free = 10**8
    assert after_the_race(english, cramped) == "torch"
    assert after_the_race(english, named, backend="torch") == "torch"
    assert tuning.read_plans() == {}


def test_an_error_in_mlx_costs_nothing_and_the_next_start_tries_again(english, mac):
    error = RuntimeError("[METAL] Command buffer execution failed: Insufficient Memory.")

    def scarce(logits):
        raise error

    assert is_out_of_memory(error)
    assert after_the_race(english, mac(0.4, scarce)) == "torch"
    assert after_the_race(english, mac(0.4)) == "mlx"


def stuck(hardware):
    """Until the next load, the GPU returns what it last returned for a batch of that shape."""
    left = {}
    loads = len(hardware.loads)

    def effect(plan, batch, logits):
        return (
            left.setdefault(batch.shape.tokens, logits) if len(hardware.loads) == loads else logits
        )

    hardware.effect = effect


def test_stale_numbers_are_caught_and_dropped_from_the_cache(english, monkeypatch, caplog):
    hardware = Scripted(devices=MAC)
    with running_engine(english, hardware, device="mps") as engine:
        stuck(hardware)
        stale = [ask(engine, mark) for mark in (1, 2)]
        monkeypatch.setattr(known_answer, "EVERY_S", 0)
        ask(engine, 3)
        wait_until(lambda: "wrong answer to a known question" in caplog.text)
        wait_until(lambda: not engine.models.loaded())
        assert ask(engine, 1) == stale[0] == stale[1] != ask(engine, 2)


def test_after_sleep_the_gpu_is_checked_before_it_answers(english, monkeypatch):
    hardware = Scripted(devices=MAC)
    with running_engine(english, hardware, device="auto", cache=False) as engine:
        right = ask(engine)
        hardware.effect = lambda plan, _, logits: logits * (plan.device == "cpu")
        later = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 30)
        monkeypatch.setattr(known_answer, "time", later)
        assert ask(engine) == pytest.approx(right, abs=1e-4)
        assert engine.models.served["english"].plan.device == "cpu"


def test_a_named_gpu_that_does_not_recover_ends_the_process(english, monkeypatch):
    hardware = Scripted(devices=MAC)
    with running_engine(english, hardware, device="mps") as engine:
        monkeypatch.setattr(known_answer, "EVERY_S", 0)
        hardware.effect = lambda plan, _, logits: np.zeros_like(logits)
        ask(engine, 1)
        with pytest.raises(UnavailableError):
            ask(engine, 2)
        assert isinstance(engine.stopped.exception(30), RuntimeError)


def test_int8_is_gated_and_refused_where_it_cannot_run(english, monkeypatch):
    monkeypatch.setattr(torch_int8, "is_supported", lambda: True)
    drifting = Scripted(lambda plan, _, logits: -logits if plan.precision == "int8" else logits)
    for hardware, served in ((Scripted(), "int8"), (drifting, "fp32")):
        with running_engine(english, hardware, precision="int8") as engine:
            assert engine.models.served["english"].plan.precision == served
    with (
        pytest.raises(SetupError, match="int8 needs"),
        running_engine(english, Scripted(devices=MAC), precision="int8", device="mps"),
    ):
        pass

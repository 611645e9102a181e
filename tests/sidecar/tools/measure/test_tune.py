import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from checkpoints.checkpoint import Checkpoint
from sidecar.core.settings import Settings
from sidecar.engine import race, tuning
from sidecar.engine.plan import REFERENCE, Plan
from sidecar.tools.measure import tuner as module
from sidecar.tools.measure.tuner import Tuner
from tests.support.hardware import Scripted
from tests.support.serving import cli, serving

TUNED = Plan("mlx", "mps", "fp16", (), 1024)


@pytest.fixture
def tune(checkpoint, monkeypatch):
    """Tunes a scripted Mac, on a clock that only batches advance."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(race, "time", clock)
    monkeypatch.setattr(race, "MOST_ROUNDS", 2)

    def run(drifts=lambda plan: False, seconds=1e9, **options):
        def effect(plan, batch, logits):
            halvings = (plan.backend == "mlx") + (plan.precision == "fp16") + (not plan.pad_buckets)
            clock.now += batch.shape.tokens / 2**halvings
            return -logits if drifts(plan) else logits

        tuner = Tuner(
            checkpoint,
            Settings(**options),
            Scripted(effect, ["mps", "cpu"], compute=False, mlx=True),
            seconds,
        )
        return [trial.verdict for trial in tuner.trials()], tuner.winner

    return run


def test_measurement_decides(tune):
    assert tune()[1] == Plan("mlx", "mps", "fp16", (), 2048)


def test_a_faster_setting_that_drifts_is_rejected_and_named_options_hold(tune):
    verdicts, winner = tune(
        lambda plan: plan.precision == "fp16", backend="torch", pad_buckets=(512,)
    )
    assert winner == Plan("torch", "mps", "fp32", (512,), 512)
    assert verdicts[0].startswith("rejected")


def test_what_there_was_no_time_for_is_said(tune):
    verdicts, winner = tune(seconds=1)
    assert (winner.backend, set(verdicts[1:])) == ("torch", {"not measured: out of time"})


def test_auto_uses_a_stored_plan_only_where_it_was_measured(checkpoint, folders, monkeypatch):
    def chosen(checkpoint=checkpoint, **options):
        return tuning.choose_plan(Settings(**options), checkpoint, Scripted(devices=["mps", "cpu"]))

    tuning.store_plan(checkpoint, TUNED)
    assert chosen() == TUNED
    assert chosen(precision="fp32") == replace(TUNED, precision="fp32")
    assert chosen(device="cpu") == REFERENCE
    assert chosen(backend="torch").token_budget == 2048
    assert chosen(Checkpoint.open(folders["typed-decisions"])).backend == "torch"
    monkeypatch.setattr(tuning, "libraries", lambda: "torch 3.0")
    assert chosen().backend == "torch"


@pytest.mark.parametrize("content", ["{", '{"version": 2}', '{"version": 1, "plans": {"k": {}}}'])
def test_an_unreadable_file_is_warned_of_and_never_overwritten(checkpoint, home, caplog, content):
    home.mkdir()
    (home / "tuning.json").write_text(content)
    assert tuning.choose_plan(Settings(), checkpoint, Scripted()) == REFERENCE
    assert "Using the defaults" in caplog.text
    assert cli("tune", "--offline").returncode == 2
    assert (home / "tuning.json").read_text() == content


def test_the_command_stores_what_serve_then_uses(english, home):
    source = f"english={english['english']}"
    result = cli(
        "tune",
        "--checkpoint",
        source,
        "--device",
        "cpu",
        "--seconds",
        3,
        "--pad-buckets",
        "320,640",
    )
    assert result.returncode == 0, result.stderr
    assert json.loads((home / "tuning.json").read_text())["version"] == 1
    with serving(english) as client:
        assert client.get("/healthz").json()["pad_buckets"] == [320, 640]

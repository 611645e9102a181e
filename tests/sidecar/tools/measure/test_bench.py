import json
import shutil
from contextlib import nullcontext

import pytest

from sidecar.core.errors import UnavailableError
from sidecar.engine.hardware import Hardware
from sidecar.tools.measure import benchmark
from sidecar.tools.measure.benchmark import CASES
from sidecar.tools.measure.results import Measurement, Run
from tests.support.hardware import Scripted
from tests.support.serving import cli, serving


def test_a_percentile_needs_enough_samples():
    few, twenty, hundred = (
        Measurement.of("", [n / 1000 for n in range(1, size + 1)], 1) for size in (19, 20, 100)
    )
    assert (few.p50_ms, few.p95_ms, few.p99_ms) == (10, None, None)
    assert (twenty.p95_ms, twenty.p99_ms) == (19, None)
    assert (hundred.p50_ms, hundred.p95_ms, hundred.p99_ms) == (50, 95, 99)


def test_every_case_reaches_the_table_the_json_and_the_page(folders, tmp_path):
    folder = shutil.copytree(folders["english"], tmp_path / "<b>[red]")
    files = ("--json", tmp_path / "out.json", "--html", tmp_path / "out.html")
    result = cli(
        "bench", "--checkpoint", f"english={folder}", "--backend", "torch", "--samples", 2, *files
    )
    assert result.returncode == 0, result.stderr
    every = json.loads((tmp_path / "out.json").read_text())["runs"]
    runs = {run["device"]: run for run in every}
    instant = next(run for run in every if run["checkpoint"] == "instant")
    assert [case["samples"] for case in instant["cases"][:3]] == [1, 2, 2]
    absent = {"mps", "cuda"} - set(Hardware().devices("torch"))
    assert all(runs[device]["not_measured"] == "absent" for device in absent)
    cases, page = runs["cpu"]["cases"], (tmp_path / "out.html").read_text()
    assert [case["samples"] for case in cases] == [1] + [2] * (CASES - 1)
    assert all(case["p50_ms"] > 0 and case["p99_ms"] is None for case in cases)
    assert all(case["name"] in result.stdout and case["name"] in page for case in cases)
    assert ("<svg" in page, "<b>" in page, "://" in page) == (True, False, False)


def test_a_device_too_slow_for_the_allowance_is_given_up_on(english, monkeypatch):
    hardware = Scripted()
    with serving(english, hardware, cache=False) as client:
        monkeypatch.setattr(benchmark, "child_sidecar", lambda *_: nullcontext(client))
        cases = benchmark.Benchmark(Run("torch", "cpu", "english"), [], 0.5, 2).cases()
        assert next(cases).name == "cold start"
        hardware.gate.clear()  # from here on, no request would ever end
        rest = list(cases)
        with pytest.raises(UnavailableError, match="raise --seconds"):
            next(benchmark.Benchmark(Run("torch", "cpu", "english"), [], 0.2, 2).cases())
        hardware.gate.set()
    assert len(rest) == CASES - 1
    assert all(case.samples == 0 and "raise --seconds" in case.note for case in rest)

import json
import shutil

from sidecar.engine.hardware import Hardware
from sidecar.tools.measure.benchmark import CASES
from sidecar.tools.measure.results import Measurement
from tests.support.serving import cli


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
    runs = {run["device"]: run for run in json.loads((tmp_path / "out.json").read_text())["runs"]}
    absent = {"mps", "cuda"} - set(Hardware().devices("torch"))
    assert all(runs[device]["not_measured"] == "absent" for device in absent)
    cases, page = runs["cpu"]["cases"], (tmp_path / "out.html").read_text()
    assert [case["samples"] for case in cases] == [1] + [2] * (CASES - 1)
    assert all(case["p50_ms"] > 0 and case["p99_ms"] is None for case in cases)
    assert all(case["name"] in result.stdout and case["name"] in page for case in cases)
    assert ("<svg" in page, "<b>" in page, "://" in page) == (True, False, False)

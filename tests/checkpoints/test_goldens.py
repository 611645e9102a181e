"""Against recordings of the published checkpoints."""

import shutil

import numpy as np
import pytest

from checkpoints import hub
from checkpoints.checkpoint import Checkpoint
from checkpoints.decoding import expected_level, most_likely
from checkpoints.manifest import PUBLISHED, REPO, REVISION
from checkpoints.rows import RowBuilder
from checkpoints.sources import locate, sha256
from checkpoints.spec import read_spec
from checkpoints.weights import tensor_shapes
from sidecar.wire.typesafe import TypeSafeCall
from tests.support.samples import probabilities, rows_of
from tests.support.serving import serving
from tests.support.shared import shared_json, shared_path


def cases(name):
    return shared_json(f"laya-goldens/{name}.json")["cases"]


def assert_recorded_rows(checkpoint, name):
    for case in cases(name):
        rows = [
            {"ids": row.ids.tolist(), "markers": row.markers.tolist(), "qtype": row.kind}
            for row in rows_of(checkpoint, case)
        ]
        assert rows == case["items"], case["name"]


@pytest.mark.parametrize("name", ["english", "typed-decisions"])
def test_token_rows_equal_the_recorded_ones(name, folders, tmp_path):
    folder = tmp_path / name
    shutil.copytree(folders["english"] / "tokenizer", folder / "tokenizer")
    published = shared_path(f"laya-configs/{name}")
    shutil.copyfile(
        published / "tokenizer/tokenizer_config.json", folder / "tokenizer/tokenizer_config.json"
    )
    spec = read_spec(published)
    assert_recorded_rows(Checkpoint(folder, spec, RowBuilder(folder, spec)), name)


@pytest.mark.parametrize("name", PUBLISHED)
def test_recorded_logits_decode_to_the_recorded_answers(name):
    temperatures = read_spec(shared_path(f"laya-configs/{name}")).temperatures
    for case in cases(name):
        for asked, logits in zip(TypeSafeCall(case).request.questions, case["logits"], strict=True):
            kind, recorded = asked.question.kind, case["answers"][asked.id]
            p = temperatures.probabilities(kind, np.float32(logits[: len(asked.labels)]))
            ours = p[1:] if kind == "noul" else p
            assert ours == pytest.approx(probabilities({"": recorded}), abs=5.1e-5)
            if kind == "choice":
                assert asked.labels[most_likely(p)] == recorded["choice"]
            if kind == "score":
                assert expected_level(p) == pytest.approx(recorded["score"], abs=5.1e-5)


@pytest.mark.parametrize(
    ("name", "elements"),
    [("english", 421_293_830), ("multilingual", 321_908_998), ("typed-decisions", 421_293_830)],
)
def test_published_configs_match_the_pins_and_the_published_sizes(name, elements):
    folder = shared_path(f"laya-configs/{name}")
    for path in folder.rglob("*.json"):
        assert sha256(path) == PUBLISHED[name].sha256[path.relative_to(folder).as_posix()]
    spec = read_spec(folder)
    unused = 256 * (spec.encoder.hidden_size + 4) + 256 + 2 * 256 + 2 + 3  # act head, temperature
    assert sum(np.prod(shape) for shape in tensor_shapes(spec).values()) + unused == elements


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_weights_give_the_recorded_answers(name):
    if not hub.cached(REPO, REVISION, PUBLISHED[name].prefix):
        pytest.skip("the published weights are not here; `laya-sidecar pull` switches this on")
    folder = locate(name, None, offline=True)
    assert_recorded_rows(Checkpoint.open(folder), name)
    with serving({name: folder}) as client:
        for case in cases(name):
            body = {"model": name, "state": case["state"], "questions": case["questions"]}
            ours = probabilities(client.post("/v1/systemone", json=body).json()["answers"])
            assert ours == pytest.approx(probabilities(case["answers"]), abs=1.01e-4), case["name"]

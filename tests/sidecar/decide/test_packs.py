import json
import random
import shutil

import numpy as np
import pytest
import torch

from checkpoints.encoder import Encoder
from checkpoints.manifest import ENCODER
from checkpoints.sources import locate_encoder
from checkpoints.torch_encoder import TorchEmbedder
from padding.batches import make_batch
from padding.ladder import Ladder
from sidecar.cli.options import PRELOADED
from sidecar.core.errors import SetupError
from sidecar.core.gateway import QUESTIONS
from sidecar.decide.packs.pack import BUILT_IN, installed_packs, load_pack
from tests.support.hardware import Scripted
from tests.support.hub import fake_hub
from tests.support.routing import model_of, send
from tests.support.samples import call
from tests.support.serving import COMMAND, free_port, launched, serving

PACK, LAYA = "pack/routing", "convaiinnovations/laya"
REQUEST = {
    "request": "My Rust program panics with an index error when the input file is empty. Why?"
}


def ask(client, questions=QUESTIONS, state=REQUEST, model="jev-latest"):
    return client.post("/v1/systemone", json=call(state, questions, model=model)).json()


def test_our_encoder_equals_transformers_packed_and_bucketed():
    from transformers import AutoModel

    encoder = Encoder.open(locate_encoder(ENCODER, None, offline=False))
    rows = [text.row for text in encoder.texts(["Hello there", "Заказ не пришёл. " * 30, ""])]
    batch = make_batch(rows, Ladder((320,), 256, 1))
    ours = np.concatenate(batch.split(TorchEmbedder(encoder, "cpu", "fp32").logits(batch)))
    theirs = AutoModel.from_pretrained(encoder.folder, dtype=torch.float32)
    for features, row in zip(ours, rows, strict=True):
        [states] = theirs(torch.tensor(row.ids)[None].long()).last_hidden_state.detach().numpy()
        assert features[:384] == pytest.approx(states[0], abs=2e-3)
        assert features[-384:] == pytest.approx(states.mean(0), abs=2e-3)


def test_the_pack_answers_the_gateways_questions(packed):
    reply = ask(packed)
    assert (reply["model"], set(reply["answered_by"].values())) == (PACK, {PACK})
    assert reply["answers"]["primary_topic"]["choice"] == "debugging"
    assert reply["answers"]["private_data"]["noul"] < 0.2
    assert ask(packed, state=REQUEST["request"], model=PACK)["answers"] == reply["answers"]
    assert ask(packed, model="laya-auto")["model"] == LAYA


def test_questions_are_known_by_content_not_id_or_option_order(packed):
    topic = QUESTIONS["primary_topic"]
    reordered = topic | {"criteria": dict(reversed(topic["criteria"].items()))}
    changed = {
        "reworded": topic | {"instructions": "What kind of work is this?"},
        "fewer": topic | {"criteria": dict(list(topic["criteria"].items())[1:])},
        "reversed": QUESTIONS["risk"] | {"criteria": QUESTIONS["risk"]["criteria"][::-1]},
    }
    reply = ask(packed, changed | {"mine": reordered})
    assert reply["answered_by"] == dict.fromkeys(changed, LAYA) | {"mine": PACK}
    assert reply["answers"]["mine"] == ask(packed)["answers"]["primary_topic"]
    assert "questions.reworded" in ask(packed, changed, model=PACK)["detail"]["message"]
    assert PACK in ask(packed, model="pack/other")["detail"]["message"]


@pytest.mark.parametrize(
    "state", [{"invoice": 17}, {"request": "ᎣᏏᏲ ᏙᎯᏧ ᎠᏴ ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ"}], ids=["shape", "script"]
)
def test_input_unlike_the_training_data_goes_to_laya(packed, state):
    automatic, named = ask(packed, state=state), ask(packed, state=state, model=PACK)
    assert (automatic["model"], named["model"]) == (LAYA, PACK)
    assert automatic["routing"]["pack"] == named["routing"]["pack"] == "unfamiliar"


def test_private_data_in_another_field_counts_and_cuts_are_reported(packed):
    note = (
        "Our patient Ingrid Solheim, born 3 May 1961, has stage 2 lymphoma and starts chemo Monday."
    )
    assert (
        ask(packed, state=REQUEST | {"system_prompt": note})["answers"]["private_data"]["noul"]
        > 0.5
    )
    rng = random.Random(0)
    log = "".join(
        f"12:00:{n:02} INFO served /items/{rng.random():.4f} in 9 ms\n" for n in range(200)
    )
    reply = ask(
        packed,
        state={"request": f"{log}Write a short email to my boss that sums this up."},
        model=PACK,
    )
    assert (reply["usage"]["truncated"], reply["answers"]["primary_topic"]["choice"]) == (
        True,
        "writing",
    )


def test_the_router_uses_it_and_reads_long_messages_whole(world):
    filler = "The build takes a while on the shared runner, so we cache the dependencies. " * 40
    secret = (
        "Employee Tobias Renner earns 84,000 euros a year and is on sick leave for depression. "
    )
    with serving(
        world.folders, config=world.config(decision={"providers": {}}), packs=True
    ) as client:
        assert model_of(send(client, "What is the capital of Peru?")) == "cheap"
        assert model_of(send(client, filler + secret * 2 + filler)) == "local"
    assert not world.remote.saw("Tobias")


def test_on_a_gpu_it_is_checked_and_warmed_like_a_checkpoint():
    hardware = Scripted(devices=["mps", "cpu"])
    with serving({}, hardware, packs=True, preload=PRELOADED, device="auto") as client:
        assert ask(client)["model"] == PACK
        assert client.get("/healthz").json()["device"] == "mps"
    assert hardware.batches[-1].shape in hardware.warmed


def test_without_its_encoder_laya_answers_and_the_reply_says_so(english, tmp_path):
    with serving(english, packs=True, encoder_folder=tmp_path) as client:
        reply = ask(client)
        assert "encoder is not available" in ask(client, model=PACK)["detail"]["message"]
    assert (reply["model"], reply["routing"]["pack"]) == (LAYA, "unavailable")


def test_where_laya_cannot_be_fetched_serve_still_starts(tmp_path, monkeypatch):
    encoder, port = locate_encoder(ENCODER, None, offline=False), free_port()
    with fake_hub(tmp_path) as hub:
        hub.status = 403
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
        command = [
            COMMAND,
            "serve",
            "--port",
            port,
            "--encoder",
            encoder,
            "--log-file",
            tmp_path / "log",
        ]
        with launched(command, port) as (_, client):
            assert ask(client)["model"] == PACK
            assert (
                send(client, REQUEST["request"], path="/route").json()["signals"]["primary"]
                == "debugging"
            )
            standby = client.post("/v1/systemone", json=call(model="auto")).json()
            other = client.post("/v1/systemone", json=call(model="laya"))
            assert client.get("/healthz").json()["state"] == "without_laya"
    assert (standby["model"], standby["routing"]["reason"]) == (
        "laya-sidecar/instant",
        "laya_absent",
    )
    assert (other.status_code, "--checkpoint NAME=DIR" in other.text) == (503, True)
    assert "Without Laya" in (tmp_path / "log").read_text()


def test_the_built_in_pack_is_small_and_a_damaged_or_newer_one_is_refused(home, caplog):
    assert sum(path.stat().st_size for path in (BUILT_IN / "routing").iterdir()) < 10_000_000
    copy = shutil.copytree(BUILT_IN / "routing", home / "packs/mine")
    assert list(installed_packs()) == ["mine", "routing"]
    (copy / "heads.safetensors").write_text("cut")
    assert list(installed_packs()) == ["routing"]
    assert "learn it again" in caplog.text
    (copy / "pack.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(SetupError, match="newer format"):
        load_pack(copy)


def test_the_rules_back_private_data_whoever_takes_over(packed):
    reply = ask(packed, state={"blob": ["qzx " * 40, "ghp_" + "a1" * 18]})
    assert reply["answered_by"]["private_data"] != "pack/routing"
    assert reply["answers"]["private_data"]["noul"] >= 0.99

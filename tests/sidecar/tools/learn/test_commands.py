import csv
import json
import random

import pytest
import yaml

from checkpoints.checkpoint import Checkpoint
from checkpoints.sources import locate
from sidecar.tools.learn.scoring import quality
from tests.support.samples import QUESTIONS, call
from tests.support.samples import text as random_text
from tests.support.serving import cli, serving
from tests.support.shared import ROOT, recorded_config, shared_path

AISLE = {
    "aisle": {
        "type": "choice",
        "instructions": "Where is it sold?",
        "criteria": ["produce", "hardware", "clothing"],
    }
}
GOODS = {
    "produce": "apples,mango,carrots,spinach,lemons,yams,garlic,plums,leeks,kale,pears,basil",
    "hardware": "a hammer,screws,a drill,glue,pliers,washers,a saw,hinges,a wrench,nails,bolts,nuts",
    "clothing": "socks,a coat,jeans,a scarf,gloves,a blouse,pyjamas,a hat,shorts,a tie,a skirt,mittens",
}


def write_shopping(folder):
    rng = random.Random(0)
    with (folder / "Shop Aisles.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Text", "Aisle"])
        for aisle, goods in GOODS.items():
            for first in (items := goods.split(",")):
                for second in rng.sample(items, 4):
                    writer.writerow([f"{first} and {second}", aisle.title()])
    (folder / "questions.json").write_text(json.dumps(AISLE))
    return folder / "Shop Aisles.csv", "--questions", folder / "questions.json"


def test_from_a_spreadsheet_to_a_served_answer(tmp_path, english, home):
    learned = cli(
        "learn", *write_shopping(tmp_path), "--checkpoint", f"english={english['english']}"
    )
    assert learned.returncode == 0, learned.stderr
    assert "convaiinnovations/laya (today)" in learned.stdout
    stored = json.loads((home / "packs/shop-aisles/pack.json").read_text())
    assert (stored["format"], stored["quality"]["held_out"]["aisle"]["accuracy"] > 0.9) == (1, True)
    with serving({}, packs=True, needs_checkpoint=False) as client:
        for text, aisle in (
            ("bananas and onions", "produce"),
            ("a screwdriver and rivets", "hardware"),
        ):
            reply = client.post("/v1/systemone", json=call(text, AISLE, model="auto")).json()
            assert (reply["model"], reply["answers"]["aisle"]["choice"]) == (
                "pack/shop-aisles",
                aisle,
            )


def test_learn_keeps_the_built_in_pack_over_a_poorer_one(tmp_path, home):
    lines = (ROOT / "bench/training/routing.jsonl").read_text().split("\n")[::40]
    (tmp_path / "routing.jsonl").write_text("\n".join(lines))
    result = cli("learn", tmp_path / "routing.jsonl", "--offline")
    assert (result.returncode, "is better, so it stays" in result.stdout) == (1, True)
    assert not (home / "packs").exists()


def test_temperatures_for_a_checkpoint(tmp_path, english):
    options = (
        "--temperatures",
        "--checkpoint",
        f"english={english['english']}",
        "--out",
        tmp_path / "out",
    )
    result = cli("learn", *write_shopping(tmp_path), *options)
    assert result.returncode == 0, result.stderr
    fitted = Checkpoint.open(
        locate("english", str(tmp_path / "out"), offline=True)
    ).spec.temperatures
    assert fitted.of("choice:3-5") > 2  # a random head knows nothing, so it should be unsure
    assert fitted.of("choice:2") == 1.9


def test_ece():
    found = quality([[0.9, 0.1]] * 4 + [[0.4, 0.6]] * 4, [0, 0, 0, 1, 1, 1, 0, 0])
    assert (found["accuracy"], found["ece"]) == (0.625, pytest.approx((0.15 + 0.1) / 2))


def test_eval_of_the_built_in_pack_on_the_gateways_cases(tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(recorded_config()))
    files = (
        "--json",
        tmp_path / "out.json",
        "--html",
        tmp_path / "out.html",
        "--config",
        tmp_path / "config.yaml",
    )
    result = cli("eval", shared_path("gateway-bench/cases.json"), "--model", "pack/routing", *files)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "out.json").read_text())
    # Floors against a broken pack. The figures themselves are in docs/packs.md.
    assert report["questions"]["primary_topic"]["accuracy"] >= 0.7
    assert report["routes"]["equal"] / report["cases"] >= 0.4
    assert (tmp_path / "out.html").read_text().count("<svg") == 4


def test_eval_of_a_url(world, tmp_path):
    (tmp_path / "cases.csv").write_text(
        "prompt,primary,group\na crash,debugging,<b>\nhello,docs,other\n"
    )
    result = cli(
        "eval",
        tmp_path / "cases.csv",
        "--url",
        f"{world.judge.url}/decisions",
        "--json",
        tmp_path / "out",
    )
    assert result.returncode == 0, result.stderr
    topic = json.loads((tmp_path / "out").read_text())["questions"]["primary_topic"]
    assert (topic["accuracy"], topic["by_group"]) == (0.5, {"<b>": 1.0, "other": 0.0})
    assert topic["confusion"][6][1] == 1


def write_config(folder, url, **decision):
    providers = {"big": {"url": url, "model": "oracle"}}
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"decision": {"providers": providers} | decision})
    )
    return "--config", folder / "config.yaml"


def test_a_remote_teacher_labels_all_but_the_private_texts(world, tmp_path, home):
    texts = [f"{item}, from {aisle}" for aisle, items in GOODS.items() for item in items.split(",")]
    texts += [
        f"Is there {item} in {aisle}?"
        for aisle, items in GOODS.items()
        for item in items.split(",")
    ]
    lines = ["Note", *(f'"{text}"' for text in texts), "Pay with 4111 1111 1111 1111"]
    (tmp_path / "notes.csv").write_text("\n".join(lines))
    (tmp_path / "q.json").write_text(json.dumps(AISLE))
    options = ("--questions", tmp_path / "q.json", "--column", "note", "--teacher", "big")
    result = cli(
        "learn", tmp_path / "notes.csv", *options, *write_config(tmp_path, world.remote.url)
    )
    assert result.returncode == 0, result.stderr
    assert all(
        part in result.stdout
        for part in ("agreement with big", "times as fast", "kept on this machine")
    )
    assert world.remote.saw("apples")
    assert not world.remote.saw("4111")
    stored = json.loads((home / "packs/notes/pack.json").read_text())
    assert stored["quality"]["held_out"]["aisle"]["accuracy"] > 0.8


def test_laya_as_the_teacher(tmp_path, english):
    rng = random.Random(0)
    (tmp_path / "texts.txt").write_text(
        "\r\n".join(random_text(rng, rng.randint(1, 40)) for _ in range(120))
    )
    (tmp_path / "q.json").write_text(json.dumps(QUESTIONS))
    options = ("--questions", tmp_path / "q.json", "--checkpoint", f"english={english['english']}")
    result = cli("learn", tmp_path / "texts.txt", *options, "--teacher", "laya")
    assert (result.returncode, "agreement with laya" in result.stdout) == (0, True), result.stderr
    assert (
        "--teacher: unknown model"
        in cli("learn", tmp_path / "texts.txt", *options, "--teacher", "x").stderr
    )


def test_eval_sweeps_the_threshold_for_escalation(world, tmp_path, english):
    (tmp_path / "cases.csv").write_text(
        "text,aisle\n" + "".join(f"Go to {aisle},{aisle}\n" for aisle in GOODS)
    )
    (tmp_path / "q.json").write_text(json.dumps(AISLE))
    config = write_config(
        tmp_path, world.remote.url, escalate={"provider": "big"}, private="ignore"
    )
    options = (
        "--questions",
        tmp_path / "q.json",
        "--checkpoint",
        f"english={english['english']}",
        *config,
    )
    result = cli("eval", tmp_path / "cases.csv", *options, "--json", tmp_path / "out")
    assert "would escalate" in result.stdout, result.stderr
    report = json.loads((tmp_path / "out").read_text())
    never, *_, always = report["escalation"]["thresholds"]
    assert never["share_escalated"] == 0
    assert never["accuracy"] == pytest.approx(report["questions"]["aisle"]["accuracy"], abs=1e-4)
    assert (always["share_escalated"], always["accuracy"]) == (1, 1)


def test_a_pack_that_does_worse_than_instant_says_so(tmp_path):
    examples = ROOT / "docs/examples"
    questions = ("--questions", examples / "questions.json")
    result = cli("learn", examples / "labelled.csv", *questions, "--out", tmp_path / "pack")
    assert result.returncode == 0
    assert "did worse than today's answerer at team" in result.stdout

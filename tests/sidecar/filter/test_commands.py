import json
import shutil

import pytest

from checkpoints.manifest import ENCODER, ENGLISH_ENCODER
from checkpoints.sources import encoder_place, locate_encoder
from sidecar.filter.skill_files import read_skill_folder
from tests.support.evaluation import FOLDER
from tests.support.serving import cli, free_port, serving

SKILLS = {
    "refunds": "Refund a customer's payment or order.",
    "calendar": "Schedule and move meetings.",
    "slides": "Make slide decks for presentations.",
}


@pytest.fixture
def folder(tmp_path):
    for name, description in SKILLS.items():
        (tmp_path / "skills" / name).mkdir(parents=True)
        text = f"\r\n---\r\nDescription: {description}\r\n---\r\n\r\nBody of {name}.\r\n"
        (tmp_path / "skills" / name / "Skill.md").write_bytes(text.encode("utf-8-sig"))
    return tmp_path / "skills"


def test_select(packed):
    skills = [{"name": name, "description": text} for name, text in SKILLS.items()]
    reply = packed.post(
        "/v1/skills/select", json={"request": "Refund order 12", "skills": skills}
    ).json()
    assert (reply["selected"], list(reply["scores"])) == (["refunds"], list(SKILLS))
    twice = packed.post("/v1/skills/select", json={"request": "x", "skills": skills * 2})
    assert twice.json()["error"]["param"] == "skills.3"


def select(client, request):
    skills = [{"name": name, "description": text} for name, text in SKILLS.items()]
    reply = client.post("/v1/skills/select", json={"request": request, "skills": skills}).json()
    return set(reply["selected"]), reply["encoder"]


@pytest.mark.parametrize(
    ("request_", "needed", "encoder"),
    [
        ("She was billed twice and wants her money back", {"refunds"}, "english"),
        ("Refund order 12, then find an hour with Dana", {"refunds", "calendar"}, "english"),
        ("What is the capital of Peru?", set(), "english"),
        ("Verschiebe bitte mein Treffen mit Jonas auf Freitag", {"calendar"}, "multilingual"),
    ],
)
def test_implied_several_no_and_foreign_skills(packed, request_, needed, encoder):
    assert select(packed, request_) == (needed, encoder)


def test_both_encoders_travel_in_one_folder_and_the_english_one_is_optional(english, tmp_path):
    source, copy = tmp_path / "source", tmp_path / "encoder"
    for pin in (ENCODER, ENGLISH_ENCODER):
        shutil.copytree(locate_encoder(pin, None, offline=False), encoder_place(pin, source))
    laya = ("--offline", "--checkpoint", f"english={english['english']}")
    assert cli("pull", *laya, "--encoder", source, "--to", tmp_path).returncode == 0
    shutil.rmtree(source)
    assert cli("pull", *laya, "--encoder", copy).returncode == 0
    shutil.rmtree(copy / "english")
    assert "English encoder" in cli("pull", *laya, "--encoder", copy).stderr
    with serving(english, encoder_folder=copy) as client:
        assert select(client, "Refund order 12") == ({"refunds"}, "multilingual")


def test_the_command_prints_bodies_with_or_without_a_running_sidecar(packed, folder):
    for url in (str(packed.base_url), f"http://127.0.0.1:{free_port()}"):
        result = cli("skills", folder, "--url", url, input='{"prompt": "Move my meeting to 3pm"}')
        assert result.stdout == "# Skill: calendar\n\nBody of calendar.\n\n", result.stderr
    assert "on this machine" in cli("skills", folder, "x", "--url", "http://box.example").stderr


def test_real_skill_folders_load_and_a_bad_file_costs_one_warning(folder, caplog):
    files = {
        "deploy": b"---\ndescription: Use when: the user wants\n  to deploy\n---\nGo.",
        "plugin/skills/folded": b"---\ndescription: >\n  Two\n  lines.\n---",
        "bare": b"# Tidy imports\n\nSort them.",
        "manual": b"---\ndescription: Wipe: all\ndisable-model-invocation: true\n---\nNo.",
        "latin": b"---\ndescription: caf\xe9\n---\n",
    }
    for name, content in files.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "SKILL.md").write_bytes(content)
    (folder / "a-link").symlink_to(folder / "slides")
    (folder / "plugin/loop").symlink_to(folder)
    assert {
        name: skill.description for name, skill in read_skill_folder(folder).items()
    } == SKILLS | {
        "deploy": "Use when: the user wants to deploy",
        "folded": "Two lines.",
        "bare": "Tidy imports",
    }
    assert ["latin" in record.message for record in caplog.records] == [True]


def test_calibrate_stores_the_highest_safe_threshold_and_the_service_uses_it(tmp_path, english):
    case = {"request": "Which city does it ship to?", "critical": ["order.shipping_address.zip"]}
    (tmp_path / "cases.jsonl").write_text(
        json.dumps(case | {"payload_file": str(FOLDER / "payloads/shop-order.json")})
    )
    result = cli(
        "calibrate",
        tmp_path / "cases.jsonl",
        "--json",
        tmp_path / "out.json",
        "--html",
        tmp_path / "out.html",
    )
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "out.json").read_text())
    first_loss = next(n for n, point in enumerate(report["points"]) if point["lost"])
    assert report["threshold"] == report["points"][first_loss - 1]["threshold"] > 0
    assert "<polyline" in (tmp_path / "out.html").read_text()
    with serving(english) as client:
        used = [
            client.post("/v1/filter", json={"request": "x", "payload": 1, "scorer": s}).json()[
                "threshold"
            ]
            for s in ("auto", "rules")
        ]
    assert used == [report["threshold"], 0.5]


def test_calibrate_skills(tmp_path, folder, home):
    (tmp_path / "cases.json").write_text(
        json.dumps([{"request": "Refund order 12", "needed": ["refunds"]}])
    )
    assert cli("calibrate", tmp_path / "cases.json", "--skills", folder).returncode == 0
    assert json.loads((home / "thresholds.json").read_text())["thresholds"]["skills/1"] >= 0.5

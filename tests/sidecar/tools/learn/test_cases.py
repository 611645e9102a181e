import json

import pytest

from bench.training.matchers import refuse_evaluation_data
from bench.training.near_copies import imitations, refuse_near_copies
from sidecar.core.errors import SetupError
from sidecar.core.gateway import QUESTIONS
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from sidecar.tools.learn import splits
from sidecar.tools.learn.cases import Case, cases_from_log, read_cases
from tests.support.routing import send
from tests.support.shared import ROOT, shared_json, shared_path

EXPECTED = [
    Case({"request": "Hi, all;\nwell?"}, {"primary_topic": 1, "risk": 0, "private_data": 0}),
    Case({"request": "Drop the täble"}, {"primary_topic": 4, "private_data": 1}),
]


def read(tmp_path, content):
    (tmp_path / "cases").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cases([tmp_path / "cases"], QUESTIONS)


@pytest.mark.parametrize(
    "content",
    [
        'request,primary_topic,risk,private_data\n"Hi, all;\nwell?",chat,0,false\nDrop the täble,data-sql,,true',
        '\ufeffMy cases\r\n\r\n Prompt ;Primary Topic;RISK;Private;\r\n"Hi, all;\r\nwell?";Chat ;0,0;NO;\r\n'
        ";;;;\r\nDrop the täble;DATA-SQL;;Yes;\r\n\r\n",
        'prompt\tprimary\trisk\tprivate\n"Hi, all;\nwell?"\tchat\tHarmless\t0\nDrop the täble\tdata-sql\t\t1.0\n',
        '\ufeff{"request": "Hi, all;\\nwell?", "labels": {"primary_topic": "chat", "risk": 0, "private_data": false}}'
        '\r\n\r\n{"state": {"request": "Drop the täble"}, "primary": "data-sql", "private": true}\r\n',
    ],
    ids=["csv", "spreadsheet", "tabs", "jsonl"],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ("request,risk\nä,1".encode("cp1252"), "Save it as UTF-8"),
        ("question,risk\na,1", "no header row"),
        ("request,topic\na,chat", "no labels"),
        ("request,risk\na,1\nb,10", "line 3: risk is '10'"),
        ("request,risk\na,1.5", "risk is '1.5'"),
        ("request,risk\na, b,1", "line 2: more cells"),
        ('request,risk\n"a,1\nb,2\n', "line 2: a quoted cell is not closed"),
        ("request,risk,Risk\na,1,2", "same name"),
        ("request,risk\n,1", "there is no state"),
        ('{"request": "a", "risk": 1}\n{"request"', "line 2"),
        ("[1]", "entry 1"),
        ('```json\n{"request": "a", "risk": 1}\n```', "line 1: this is not valid JSON"),
    ],
)
def test_mistakes_are_placed(tmp_path, content, mention):
    with pytest.raises(SetupError, match=mention):
        read(tmp_path, content)


def test_no_row_is_lost_in_silence(tmp_path, caplog):
    rows = ["fine", '"Best ever, she said', "good", 'a 12" pizza', "last"]
    cases = read(tmp_path, "text\trisk\n" + "".join(f"{row}\t1\n" for row in rows) + "bare\t\n")
    assert [case.state for case in cases] == rows
    assert "left out: 1, first" in caplog.text


def test_feedback_labels_the_logged_prompts(world):
    with world.router(log={"store_prompts": True}) as client:
        for text, feedback in (
            ("a crash", {"rating": "good"}),
            ("hello", {"rating": "bad", "labels": {"risk": 2}}),
        ):
            client.post(
                "/feedback",
                json={"id": send(client, text).headers["x-router-request-id"]} | feedback,
            )
        send(client, "unrated")
    assert cases_from_log(Ledger(Database()).events(), QUESTIONS) == [
        Case({"request": "a crash"}, {"primary_topic": 5, "complexity": 0, "risk": 0}),
        Case({"request": "hello"}, {"risk": 2}),
    ]


def training_prompts():
    lines = (ROOT / "bench/training/routing.jsonl").read_text().strip().split("\n")
    return [json.loads(line)["request"] for line in lines]


def test_near_duplicates_stay_together_and_parts_hold_as_a_file_grows():
    texts = [text for text in training_prompts() if len(text) > 100][:200]
    parts = splits.parts(texts + [f"{text.upper()} Thanks!" for text in texts])
    assert parts[:200].tolist() == parts[200:].tolist() == splits.parts(texts).tolist()
    assert len(set(parts)) == splits.PARTS


def test_no_evaluation_case_is_in_the_training_data():
    cases = shared_path("gateway-bench/cases.json")
    refuse_near_copies(training_prompts(), [cases])
    refuse_evaluation_data([shared_path("payloads")])
    copy = json.loads(cases.read_bytes())[9]["prompt"].upper() + " Thanks!"
    with pytest.raises(SystemExit, match="near copies"):
        refuse_near_copies([copy], [cases])
    assert imitations(
        {"twin": {"data": shared_json("payloads/stripe-charge.json")}}, [shared_path("payloads")]
    )

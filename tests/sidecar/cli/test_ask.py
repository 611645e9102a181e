"""`ask`, `classify` and `decide`, with and without a running service."""

import csv
import json

import pytest

from sidecar.core.gateway import QUESTIONS
from tests.support.samples import call
from tests.support.serving import cli, free_port, metric
from tests.support.upstreams import upstream

INSTANT = "laya-sidecar/instant"
TEXT = "The parcel never came."


@pytest.fixture
def alone(encoder):
    """Options for a command that finds no service."""
    return ("--url", f"http://127.0.0.1:{free_port()}", "--encoder", encoder)


def test_ask_answers_in_its_own_process_and_fetches_no_laya(alone, hub):
    result = cli("ask", "-", "Which team?", "--choice", "sales, shipping", *alone, input=TEXT)
    assert result.returncode == 0, result.stderr
    answer, _, sales, shipping, _, by = result.stdout.splitlines()
    assert (answer, by) == ("shipping", f"Answered by {INSTANT}.")
    assert shipping.count("█") > sales.count("█")
    assert hub.requests == []


def test_ask_uses_a_running_service(packed):
    before = metric(packed, 'laya_requests_total{route="/decisions"')
    options = ("--url", packed.base_url, "--model", "instant")
    reply = json.loads(cli("ask", TEXT, "How bad?", "--score", "a,b", "--json", *options).stdout)
    assert reply["answers"]["answer"]["legend"] == {"0": "a", "1": "b"}
    assert cli("ask", TEXT, "Is it late?", *options).stdout.startswith(("yes\n", "no\n"))
    assert metric(packed, 'laya_requests_total{route="/decisions"') == before + 2
    refused = cli("ask", TEXT, "Is it late?", "--url", packed.base_url, "--model", "gpt")
    assert (refused.returncode, "unknown model" in refused.stderr) == (2, True)


def test_another_program_on_the_port_gets_no_text(english):
    with upstream() as stranger:
        options = ("--url", stranger.url, "--checkpoint", f"english={english['english']}")
        result = cli("ask", TEXT, "Is it late?", *options)
    assert result.stdout.endswith("Answered by convaiinnovations/laya.\n")
    assert stranger.bodies == []


def test_decide_fetches_a_checkpoint_only_for_a_question_that_needs_it(encoder, hub):
    options = ("--checkpoint", "english=someone/tuned", "--encoder", encoder)
    known = call("Write a haiku about rain.", QUESTIONS, model="auto")
    assert '"pack/routing"' in cli("decide", "-", *options, input=json.dumps(known)).stdout
    assert hub.requests == []
    hub.status = 403  # a checkpoint that was asked for is not replaced in silence
    result = cli("decide", "-", *options, input=json.dumps(call(model="auto")))
    assert (result.returncode, "403" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("args", "mention"),
    [
        ([" ", "Why?"], "TEXT is empty"),
        ([TEXT, ""], "QUESTION is empty"),
        ([TEXT, "Who?", "--choice", "a"], "--choice: needs 2 to 255"),
        ([TEXT, "Who?", "--score", "a,b,a"], "--score: 'a' appears twice"),
        ([TEXT, "Who?", "--choice", "a,b", "--score", "a,b"], "not allowed with"),
        ([TEXT, "Who?", "--model", "gpt"], "model: unknown model"),
        ([TEXT, "Who?", "--url", "ftp://127.0.0.1"], "--url must be"),
    ],
)
def test_a_mistake_in_ask_is_named(args, mention):
    result = cli("ask", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert mention in result.stderr


def write_tickets(folder):
    questions = {
        "team": {"type": "choice", "criteria": ["billing", "shipping"]},
        "spam": {"type": "noul", "instructions": "Is this spam?"},
        "mood": {"type": "score", "criteria": ["unhappy", "happy"]},
    }
    (folder / "q.json").write_text(json.dumps(questions))
    (folder / "in.csv").write_text(f"id,Body\n1,{TEXT}\n2,\n3,My invoice is wrong.\n")
    return folder / "in.csv", "--questions", folder / "q.json", "--column", "body"


def test_classify_gives_the_same_table_either_way(tmp_path, alone, packed, hub):
    tables = []
    for options in (alone, ("--url", packed.base_url, "--model", "instant")):
        result = cli("classify", *write_tickets(tmp_path), "--out", tmp_path / "out.csv", *options)
        assert f"Answers by {INSTANT}: 6" in result.stdout, result.stderr
        rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
        tables.append([(row["id"], row["team"], row["spam"], row["mood"]) for row in rows])
    assert tables[0] == tables[1]
    assert tables[0][:2] == [("1", "shipping", "no", "unhappy"), ("2", "", "", "")]
    assert hub.requests == []


@pytest.mark.parametrize(
    ("out", "mention"),
    [
        ("in.csv", "overwrite"),
        ("link.csv", "overwrite"),
        ("q.json", "overwrite"),
        ("o.xlsx", "CSV"),
    ],
)
def test_classify_refuses_an_output_that_would_lose_something(tmp_path, out, mention):
    arguments = write_tickets(tmp_path)
    (tmp_path / "link.csv").symlink_to("in.csv")
    result = cli("classify", *arguments, "--out", tmp_path / out)
    assert (result.returncode, mention in result.stderr) == (2, True)

import gzip
import json

import pytest

from checkpoints.decoding import confidence
from sidecar.api.body import zstd
from sidecar.api.dialects import DECISION_ROUTES
from tests.support.samples import call, nouls
from tests.support.serving import serving


def post(client, body):
    response = client.post("/v1/systemone", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def choice(criteria, **fields):
    return {"q": {"type": "choice", "criteria": criteria, **fields}}


@pytest.mark.parametrize("path", DECISION_ROUTES)
def test_every_route_gives_the_same_answers(client, path):
    response = client.post(path, json=call(user="anyone", trace={"id": 1}))
    reply = response.json()
    assert reply["answers"] == post(client, call())["answers"]
    assert reply["model"] == "convaiinnovations/laya"
    assert reply["id"] == response.headers["x-typesafe-request-id"]
    assert reply["usage"] | {"cost": 0, "output_tokens": 0, "truncated": False} == reply["usage"]


def test_confidence_follows_jev(client):
    assert confidence("choice", [0.85, 0.10, 0.05]) == pytest.approx(0.775)
    assert confidence("score", [0.85, 0.10, 0.05]) == pytest.approx(0.70)
    assert confidence("score", [0.5, 0.0, 0.5]) == 0
    answers = post(client, call())["answers"]
    top = max(answers["trade"]["probabilities"].values())
    assert answers["trade"]["confidence"] == pytest.approx((top - 1 / 3) / (2 / 3), abs=2e-4)
    assert answers["refund"].keys() == {"type", "noul"}


def test_one_option_is_certain(client):
    questions = choice(["only"]) | {"s": {"type": "score", "criteria": [{"just": "this"}]}}
    answers = post(client, call(questions=questions))["answers"]
    assert answers["q"]["probabilities"] == {"only": 1.0}
    assert answers["q"]["confidence"] == answers["s"]["confidence"] == 1.0
    assert answers["s"]["legend"] == {"0": {"just": "this"}}


def test_labels_of_any_scalar_come_back_as_strings(client):
    answer = post(client, call(questions=choice([1, True, "😀"], note="extra")))["answers"]["q"]
    assert list(answer["probabilities"]) == ["1", "true", "😀"]


def test_a_thousand_questions(client):
    assert list(post(client, nouls(1000))["answers"]) == [f"q{n}" for n in range(1000)]


def test_255_options_where_they_fit(client):
    questions = choice([str(n) for n in range(255)])
    reply = post(client, call(questions=questions, model="typed-decisions"))
    assert sum(reply["answers"]["q"]["probabilities"].values()) == pytest.approx(1, abs=0.01)
    refused = client.post("/v1/systemone", json=call(questions=questions))
    assert refused.status_code == 400
    assert "questions.q: only 2" in refused.json()["detail"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (call("word " * 600, choice(["a", "b"])), "state_tokens_dropped"),
        (call("9f3a" * 250, choice(["a", "b"])), "state_tokens_dropped"),
        (call("x", choice(["a", "b"], instructions="why " * 300)), "instruction_tokens_dropped"),
        (call("x", choice({"a": "long " * 60, "b": None})), "option_tokens_dropped"),
    ],
)
def test_every_cut_is_reported(client, body, field):
    usage = post(client, body)["usage"]
    assert usage["truncated"] is True
    assert [name for name, value in usage["truncation"]["q"].items() if value] == [field]


def test_the_cut_starts_exactly_at_the_window(client):
    spare = 512 - post(client, call("", choice(["a"])))["usage"]["input_tokens"]
    fits, over = (post(client, call(" a" * n, choice(["a"])))["usage"] for n in (spare, spare + 1))
    assert (fits["truncated"], fits["input_tokens"]) == (False, 512)
    assert over["truncation"]["q"]["state_tokens_dropped"] == 1


def test_options_that_became_identical_are_named(client):
    twins = ["the same long start a", "the same long start b"]
    labels = twins + [f"{n} other words here" for n in range(50)]
    usage = post(client, call(questions=choice(labels)))["usage"]
    assert usage["truncation"]["q"]["identical_options"] == [twins]


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [
        ("gzip", gzip.compress),
        ("ZSTD", zstd.compress),
        ("zstd", lambda raw: zstd.compress(raw[:20]) + zstd.compress(raw[20:])),
        ("identity", lambda raw: b"\xef\xbb\xbf\r\n" + raw.replace(b", ", b",\r\n") + b"\r\n"),
    ],
)
def test_encodings(client, encoding, encode):
    raw = encode(json.dumps(call()).encode())
    reply = client.post("/v1/systemone", content=raw, headers={"Content-Encoding": encoding})
    assert reply.json()["answers"] == post(client, call())["answers"]


def test_openai_conversations_and_json_parts(client):
    question = {"type": "predicate", "instructions": "Is money asked for?"}

    def ask(items):
        body = {"model": "laya", "input": items, "questions": [question]}
        return client.post("/v1/decisions", json=body).json()["answers"][0]["probability"]

    turns = [{"role": "user", "content": "Pay me."}, {"role": "assistant", "content": "No."}]
    assert ask(turns) == post(client, call(turns))["answers"]["refund"]["noul"]
    part = {"role": "user", "content": [{"type": "input_json", "data": {"owed": 3}}]}
    assert ask([part]) == post(client, call({"owed": 3}))["answers"]["refund"]["noul"]


@pytest.mark.parametrize(
    ("fields", "model"),
    [
        ({"model": "convaiinnovations/laya", "state": "Мой заказ не пришёл"}, "laya"),
        ({"model": "Laya-English", "lang": "de"}, "laya"),
        ({"model": "multilingual"}, "laya-multilingual"),
        ({"model": "x/laya-typed-decisions"}, "laya-typed-decisions"),
        ({"model": None}, "laya"),
        ({"model": "jev-1.13.0", "state": "Мой заказ не пришёл"}, "laya-multilingual"),
        ({"model": "auto", "lang": "pt_BR.UTF-8"}, "laya-multilingual"),
        ({"model": "laya-auto", "lang": "EN-gb", "state": "Мой заказ не пришёл"}, "laya"),
        ({"model": "laya-auto", "lang": "und"}, "laya"),
    ],
)
def test_model_names(client, fields, model):
    assert post(client, call() | fields)["model"] == f"convaiinnovations/{model}"


def test_a_checkpoint_that_is_not_served(english, tmp_path):
    with serving(english | {"multilingual": tmp_path / "gone"}) as client:
        health = client.get("/healthz").json()
        automatic = post(client, call("Мой заказ не пришёл", model="auto"))
        failed = client.post("/decisions", json=call(model="multilingual"))
        absent = client.post("/decisions", json=call(model="typed-decisions"))
    assert (health["ok"], health["loaded"], list(health["failed"])) == (
        True,
        ["english"],
        ["multilingual"],
    )
    assert (health["device"], health["precision"], health["pad_buckets"]) == ("cpu", "fp32", [])
    assert automatic["routing"] == {
        "checkpoint": "english",
        "reason": "detected",
        "fallback": True,
        "pack": None,
    }
    assert (failed.status_code, absent.status_code) == (503, 400)
    assert "is not a folder" in failed.json()["error"]["message"]
    assert "--checkpoint typed-decisions" in absent.json()["error"]["message"]


@pytest.mark.parametrize("count", [3, 7, 13, 60])
def test_probabilities_sum_to_one_in_every_format(client, count):
    options = [f"o{n}" for n in range(count)]
    questions = choice(options) | {"s": {"type": "score", "criteria": options}}
    listed = [
        {"type": "choice", "choices": [{"value": option} for option in options]},
        {"type": "score", "levels": [{"label": option} for option in options]},
    ]
    for state in (f"Flat {n} is cold." for n in range(5)):
        for answer in post(client, call(state, questions))["answers"].values():
            assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-9)
        reply = client.post("/v1/decisions", json={"input": state, "questions": listed}).json()
        for answer in reply["answers"]:
            total = sum(option["probability"] for option in answer["probabilities"])
            assert total == pytest.approx(1, abs=1e-9)

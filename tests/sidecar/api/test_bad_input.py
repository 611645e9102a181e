import copy
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.api.body import zstd
from sidecar.core import limits
from tests.support.samples import call, nouls
from tests.support.shared import ROOT, shared_path

SECRET = "hunter2-private"
OPENAI = {
    "input": [{"role": "user", "content": [{"type": "input_text", "text": "It leaks."}]}],
    "questions": [
        {"type": "choice", "name": "who", "instructions": "Who?", "choices": [{"value": "a"}]},
        {"type": "score", "instructions": "How?", "levels": [{"label": "a", "description": "b"}]},
    ],
}


def assert_refused(response, *mentions):
    assert 400 <= response.status_code < 500, response.text
    assert all(word in response.text for word in mentions), response.text
    assert SECRET not in response.text
    assert response.headers["x-typesafe-request-id"]


def test_cases_that_fail_on_other_servers(client):
    for line in shared_path("request-cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        expect, raw = case["expect"], case.get("raw") or json.dumps(case["body"])
        response = client.post("/v1/systemone", content=raw, headers=case.get("headers"))
        if expect["status"] == "4xx":
            assert_refused(response, expect.get("mentions", ""))
            continue
        reply = response.json()
        assert reply["answers"].keys() == json.loads(raw)["questions"].keys(), case["id"]
        seen = {"status": 200, "truncated": reply["usage"]["truncated"], **reply["routing"]}
        assert seen | expect == seen, case["id"]


@pytest.mark.parametrize(
    "question",
    [
        SECRET,
        {},
        {"type": SECRET},
        {"type": ["noul"]},
        {"type": "box", "instructions": "Where?"},
        {"type": "noul"},
        {"type": "noul", "instructions": " ", "criteria": {"true": ""}},
        {"type": "noul", "instructions": 7},
        {"type": "noul", "instructions": "?", "criteria": ["yes", "no"]},
        {"type": "noul", "instructions": "?", "criteria": {"yes": SECRET}},
        {"type": "noul", "instructions": "?", "criteria": {"true": "a", "TRUE": "b"}},
        {"type": "noul", "instructions": "?", "critera": {"true": "a"}},
        {"type": "noul", "instructions": "?", "labels": {"true": "a"}},
        {"type": "noul", "instructions": "?", "labels": {"true": "a", "false": "a "}},
        {"type": "choice"},
        {"type": "choice", "criteria": []},
        {"type": "choice", "criteria": SECRET},
        {"type": "choice", "criteria": [SECRET, SECRET]},
        {"type": "choice", "criteria": [1, "1"]},
        {"type": "choice", "criteria": ["a", None]},
        {"type": "choice", "criteria": ["a", {"b": 1}]},
        {"type": "choice", "criteria": list(range(256))},
        {"type": "choice", "criteria": ["a"], "Instruction": "Which?"},
        {"type": "choice", "criteria": ["a"], "labels": {"true": "a", "false": "b"}},
        {"type": "choice", "criteria": ["a", "b"], "option_order": [1, 0]},
        {"type": "choice", "criteria": {"a\ud800": None}},
        {"type": "score", "criteria": {"0": "low"}},
        {"type": "score", "criteria": []},
        {"type": "score", "criteria": ["low", None]},
        {"type": "score", "criteria": [0.5, 1]},
        {"type": "score", "criteria": [False, True]},
        {"type": "score", "criteria": [{"x": float("inf")}]},
    ],
    ids=ascii,
)
def test_a_bad_question_is_named(client, question):
    body = json.dumps(call(SECRET, call()["questions"] | {"culprit": question}))
    assert_refused(client.post("/v1/systemone", content=body), "culprit")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("state", None),
        ("state", True),
        ("state", 1.5),
        ("state", {SECRET: "\udc00"}),
        ("state", {SECRET: float("nan")}),
        ("questions", None),
        ("questions", {}),
        ("questions", [{"type": "noul"}]),
        ("questions", {"\ud800": {"type": "noul", "instructions": "?"}}),
        ("model", 3),
        ("model", SECRET),
        ("model", "pack/laya"),
        ("model", "laya/"),
        ("lang", ["en"]),
        ("assets", {"a": {}}),
        ("max_len", 4096),
    ],
    ids=ascii,
)
def test_a_bad_field_is_named(client, field, value):
    assert_refused(client.post("/v1/systemone", content=json.dumps(call() | {field: value})), field)


@pytest.mark.parametrize(
    ("raw", "mention"),
    [
        (b"", "not valid JSON"),
        (b'{"state": "hunter2-private', "line 1"),
        (b"{} {}", "not valid JSON"),
        (b"[]", "object"),
        (b'{"state": "\xff"}', "UTF-8"),
        (b'{"state": "\xed\xa0\x80"}', "surrogate"),
        (b'{"state": [1e999]}', "out of range"),
        (b'{"state": [' + b"9" * 5000 + b"]}", "digits"),
        (b'{"state": {"hunter2-private": 1, "hunter2-private": 2}}', "twice"),
        (b'{"questions": {"twin": {}, "twin": {}}}', "twin"),
        (b'{"state": ' + b"[" * 64 + b"]" * 64 + b"}", "nesting"),
        (b"[" * 500_000, "nesting"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_json(client, raw, mention):
    assert_refused(client.post("/v1/systemone", content=raw), mention)


def test_bad_encodings(client):
    whole = json.dumps(call()).encode()
    for encoding, raw, status in [
        ("br", whole, 415),
        ("gzip", whole, 400),
        ("zstd", whole, 400),
        ("gzip", gzip.compress(whole)[:-9], 400),
        ("zstd", zstd.compress(whole)[:-9], 400),
        ("gzip", gzip.compress(b" " * limits.BODY_BYTES + whole), 413),
        ("zstd", zstd.compress(b" " * limits.BODY_BYTES + whole), 413),
    ]:
        response = client.post("/v1/systemone", content=raw, headers={"Content-Encoding": encoding})
        assert response.status_code == status, encoding
    assert_refused(client.post("/v1/systemone", files={"request": whole}), "assets")


def test_limits(client):
    chunks = (b" " * 65536 for _ in range(33))
    assert client.post("/v1/systemone", content=chunks).status_code == 413
    assert_refused(client.post("/v1/systemone", json=nouls(limits.QUESTIONS + 1)), "2,000")
    too_long = client.post("/v1/systemone", json=nouls(1100, "word " * 600))
    assert too_long.json()["detail"]["error_type"] == "max_tokens_exceeded"


def test_the_docs_state_every_limit():
    docs = (ROOT / "docs/api.md").read_text()
    stated = {
        name: f" {value:,} " in docs for name, value in vars(limits).items() if name.isupper()
    }
    assert all(stated.values()), stated


def test_each_vendor_gets_its_own_error_shape(client):
    bad = call(questions={"q": {"type": "choice", "criteria": {}}})
    typesafe = client.post("/v1/systemone", json=bad)
    assert typesafe.status_code == 422
    assert typesafe.json()["detail"][0]["loc"] == ["body", "questions", "q", "criteria"]
    for path in ("/api/v1/systemone", "/api/alpha/decisions", "/decisions", "/v1/decisions"):
        assert client.post(path, json=bad).json() == {
            "error": {"code": 400, "message": "questions.q.criteria: needs at least one entry"}
        }
    unnamed = OPENAI | {"questions": [OPENAI["questions"][0] | {"choices": []}]}
    error = client.post("/v1/decisions", json=unnamed).json()["error"]
    assert (error["type"], error["param"]) == ("invalid_request_error", "questions.0.choices")
    assert "who" in error["message"]
    assert isinstance(client.get("/nowhere").json()["detail"], str)
    assert client.get("/decisions").headers["allow"] == "POST"


def test_openai_images_are_refused(client):
    image = [{"role": "user", "content": [{"type": "input_image", "image_url": "data:"}]}]
    assert_refused(
        client.post("/v1/decisions", json=OPENAI | {"input": image}), "input.0.content.0"
    )


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@given(st.sampled_from([call(), OPENAI]), st.randoms(), anything)
def test_no_replaced_value_causes_a_server_error(client, body, rng, value):
    body = copy.deepcopy(body)
    parent, key = rng.choice(list(places(body)))
    parent[key] = value
    assert client.post("/v1/decisions", content=json.dumps(body)).status_code in (200, 400)


@pytest.mark.parametrize("description", [True, False, 0, 1.5])
@pytest.mark.parametrize(("kind", "option"), [("choice", "plumber"), ("noul", "true")])
def test_an_option_described_by_a_boolean_or_number_is_named(client, kind, option, description):
    question = {"type": kind, "instructions": "Who?", "criteria": {option: description}}
    assert_refused(client.post("/v1/systemone", json=call(questions={"q": question})), option)


def test_beside_a_description_only_false_passes_for_none(client):
    def post(other):
        question = {"type": "choice", "criteria": {"plumber": "water", "roofer": other}}
        return client.post("/v1/systemone", json=call(questions={"q": question}))

    assert post(False).status_code == 200
    assert_refused(post(True), "roofer")

import random

import pytest

from sidecar.core import limits
from sidecar.decide.instant import VARIANT
from tests.support.routing import model_of, send
from tests.support.samples import call, probabilities
from tests.support.serving import metric, serving

INSTANT, LAYA = "laya-sidecar/instant", "convaiinnovations/laya"
TEAM = {"type": "choice", "criteria": {"billing": "payments", "support": "faults"}}
REFUND = {"type": "noul", "instructions": "Does the customer want money back?"}
STARS = {
    "type": "score",
    "instructions": "How did the guest like it?",
    "criteria": ["terrible", "poor", "average", "good", "excellent"],
}


def post(client, state, model="instant", **questions):
    return client.post("/v1/systemone", json=call(state, questions, model=model))


def answer(client, state, question):
    return post(client, state, q=question).json()["answers"]["q"]


def test_it_answers_each_type_under_its_own_name(packed):
    reply = post(packed, "I was charged twice for my order.", refund=REFUND, team=TEAM).json()
    assert (reply["model"], set(reply["answered_by"].values())) == (INSTANT, {INSTANT})
    assert reply["answers"]["team"]["choice"] == "billing"
    assert reply["answers"]["refund"]["noul"] > 0.5
    assert answer(packed, "How do I change my password?", REFUND)["noul"] < 0.5
    assert answer(packed, "The hotel was awful.", STARS)["score"] < 1.5
    assert answer(packed, "A wonderful stay, we loved every minute.", STARS)["score"] > 2.5
    assert "instant" in [model["name"] for model in packed.get("/v1/models").json()["models"]]


@pytest.mark.parametrize(
    ("state", "options", "right"),
    [
        ("Der Stürmer traf in der letzten Minute.", ["Politik", "Sport", "Kochen"], "Sport"),
        ("中央银行今天提高了利率。", ["weather", "economy", "music"], "economy"),
        ({"nota": "Mañana lloverá en el norte."}, ["weather", "economy", "music"], "weather"),
    ],
)
def test_other_languages(packed, state, options, right):
    assert answer(packed, state, {"type": "choice", "criteria": options})["choice"] == right


@pytest.mark.parametrize("count", [2, 6, 7, 40])
def test_the_order_of_the_options_changes_nothing(count):
    rng, options = random.Random(count), [f"shelf {n} of {n * 7}" for n in range(count)]
    with serving({}, packs=True, needs_checkpoint=False, cache=False) as client:
        answers = [
            answer(client, "Put it on shelf 1.", {"type": "choice", "criteria": shuffled})
            for shuffled in (rng.sample(options, count) for _ in range(3))
        ]
    assert answers[0] == answers[1] == answers[2]


def test_options_that_laya_cannot_fit_or_tell_apart_come_here(packed):
    many = {"type": "choice", "criteria": [*(f"part {n}" for n in range(254)), "umbrella"]}
    alike = {"type": "choice", "criteria": [f"send it to the depot in {n}" for n in range(60)]}
    reply = post(packed, "It rains, where is my umbrella?", "auto", a=many, b=alike, c=TEAM).json()
    assert reply["answered_by"] == {"a": INSTANT, "b": INSTANT, "c": LAYA}
    assert (reply["model"], reply["answers"]["a"]["choice"]) == (LAYA, "umbrella")
    alone = post(packed, "Hello", "auto", a=many).json()
    assert (alone["model"], alone["routing"]["reason"]) == (INSTANT, "options_do_not_fit")
    assert post(packed, "Hello", "laya", a=many).status_code == 400


def test_options_are_encoded_once_and_the_state_once_for_all_questions(packed):
    computed = 'laya_rows_total{source="model"}'
    post(packed, "First text", refund=REFUND, team=TEAM, stars=STARS)
    before = metric(packed, computed)
    post(packed, "A text that nobody has sent", refund=REFUND, team=TEAM, stars=STARS)
    assert metric(packed, computed) == before + 1


def test_buckets_change_no_answer(packed):
    body = call("The boiler leaks. " * 150, model="instant")
    with serving({}, packs=True, needs_checkpoint=False, pad_buckets=(64, 256)) as client:
        bucketed = client.post("/decisions", json=body).json()["answers"]
    exact = packed.post("/decisions", json=body).json()["answers"]
    assert probabilities(bucketed) == pytest.approx(probabilities(exact), abs=3e-4)


def test_what_is_cut_is_reported(packed):
    question = {"type": "choice", "instructions": "why " * 200, "criteria": {"a": "so " * 200}}
    usage = post(packed, "word " * 600, q=question).json()["usage"]
    cuts = usage["truncation"]["q"]
    assert usage["truncated"]
    assert all(cuts[f"{part}_tokens_dropped"] for part in ("state", "instruction", "option"))
    twins = post(packed, "", q={"type": "choice", "criteria": ["a b", "a_b", "c"]}).json()
    assert twins["usage"]["truncation"]["q"]["identical_options"] == [["a b", "a_b"]]


def test_too_many_options_in_all_are_refused(packed, monkeypatch):
    monkeypatch.setattr(limits, "INSTANT_ROWS", 4)
    assert "ask fewer questions" in post(packed, "Hello", q=STARS).text


def test_no_packs_turns_it_off(client):
    refused = post(client, "Hello", q=TEAM)
    assert (refused.status_code, "--no-packs" in refused.text) == (400, True)


def test_it_never_judges_privacy(world):
    config = world.config(decision={"providers": {"laya": {"model": "instant"}}})
    with serving({}, config=config, packs=True, needs_checkpoint=False) as client:
        assert model_of(send(client, "What is the capital of Peru?")) == "local"
    assert world.remote.bodies == []


def test_the_adapter_is_small():
    assert VARIANT.adapter.stat().st_size < 10_000_000

import pytest

from sidecar.core.config import Config
from tests.support.samples import call
from tests.support.upstreams import PRIVATE_WORD

FIRST, SECOND = "convaiinnovations/laya-multilingual", "big/oracle-4b"
QUESTIONS = {
    "sure": {"type": "choice", "criteria": ["only"]},
    "trade": {"type": "choice", "criteria": ["plumber", "roofer", "nobody"]},
    "urgency": {"type": "score", "criteria": ["later", "today", "now"]},
    "refund": {"type": "noul", "instructions": "Is money asked for?"},
}


def escalating(world, below=1, offline=False, **provider):
    big = {"url": f"{world.remote.url}/v1/systemone", "model": "oracle"} | provider
    providers = world.config()["decision"]["providers"] | {"big": big}
    escalate = {"provider": "big", "below": below}
    return world.router(offline, decision={"providers": providers, "escalate": escalate})


def ask(client, state="Send a roofer.", questions=QUESTIONS, model="auto", **options):
    return client.post("/decisions", json=call(state, questions, model=model), **options).json()


def test_only_the_unsure_questions_go_in_one_call(world):
    with escalating(world) as client:
        reply = ask(client)
        assert "escalation" not in ask(client, questions={"sure": QUESTIONS["sure"]})
        assert "escalation" not in ask(client, model="laya-auto")
    [sent], unsure = world.remote.bodies, ["trade", "urgency", "refund"]
    assert sent["questions"] == {key: QUESTIONS[key] for key in unsure}
    assert reply["answered_by"] == {"sure": FIRST} | dict.fromkeys(unsure, SECOND)
    assert (reply["model"], reply["usage"]["cost"]) == (FIRST, 0.25)
    assert reply["escalation"] == {
        "provider": "big",
        "questions": unsure,
        "status": "answered",
        "reason": None,
    }
    trade, urgency = reply["answers"]["trade"], reply["answers"]["urgency"]
    assert (trade["choice"], trade["confidence"]) == ("roofer", 0.9)
    assert sum(trade["probabilities"].values()) == pytest.approx(1, abs=1e-6)
    assert (urgency["score"], urgency["legend"]["2"]) == (2, "now")


def test_the_threshold_is_on_the_replys_confidence(world):
    questions = {"trade": QUESTIONS["trade"]}
    with escalating(world, below=0) as client:
        confidence = ask(client, questions=questions)["answers"]["trade"]["confidence"]
    for below, escalated in ((confidence - 0.001, False), (confidence + 0.001, True)):
        with escalating(world, below) as client:
            assert ("escalation" in ask(client, questions=questions)) == escalated


def test_openais_shape_is_translated_both_ways(world):
    choices = [{"value": "plumber"}, {"value": True}]
    body = {"input": "Hello", "questions": [{"type": "choice", "choices": choices}]}
    with escalating(world) as client:
        reply = client.post("/v1/decisions", json=body).json()
    assert (reply["model"], reply["answers"][0]["choice"]) == (SECOND, True)


@pytest.mark.parametrize(
    "request_",
    [
        {"state": "My card is 4111 1111 1111 1111."},
        {"state": f"Her {PRIVATE_WORD} came today."},
        {"state": {PRIVATE_WORD: "none"}},
        {"questions": {"q": {"type": "noul", "instructions": f"Is Ann's {PRIVATE_WORD} bad?"}}},
        {"questions": {"q": {"type": "choice", "criteria": {"a": PRIVATE_WORD, "b": None}}}},
        {"headers": {"X-Router-Private": "true"}},
    ],
    ids=str,
)
def test_private_text_goes_only_to_a_local_provider(world, request_):
    with escalating(world) as client:
        reply = ask(client, **request_)
    assert world.remote.bodies == []
    assert (reply["model"], reply["escalation"]["status"]) == (FIRST, "kept_local")
    with escalating(world, url=world.local.url, local=True) as client:
        assert ask(client, **request_)["escalation"]["status"] == "answered"


def test_nothing_leaves_offline_or_unchecked(world):
    with escalating(world, offline=True) as client:
        assert ask(client)["escalation"]["status"] == "kept_local"
    world.judge.faults["*"] = 500
    with escalating(world) as client:
        assert ask(client)["escalation"]["status"] == "kept_local"
    assert world.remote.bodies == []


@pytest.mark.parametrize("fault", [500, 307, "drop", "nonsense", "hang"])
def test_if_it_fails_the_first_answer_stands(world, fault):
    world.remote.faults["*"] = fault
    with escalating(world, timeout="500ms") as client:
        reply, first = ask(client), ask(client, model="laya-auto")
    assert (reply["answers"], reply["answered_by"]) == (first["answers"], first["answered_by"])
    assert (reply["escalation"]["status"], bool(reply["escalation"]["reason"])) == ("failed", True)


def test_the_provider_must_be_listed():
    with pytest.raises(ValueError, match=r"decision\.escalate\.provider: big is not in"):
        Config.model_validate({"decision": {"escalate": {"provider": "big"}}})

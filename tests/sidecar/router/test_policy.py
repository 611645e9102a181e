import pytest

from sidecar.core.config import Config
from sidecar.core.gateway import QUESTIONS
from sidecar.router import policy
from sidecar.router.policy import Needs, Signals
from tests.support.shared import recorded_config, shared_json


def best(signals, tokens, config):
    candidates = [policy.assess(model, signals, Needs(tokens), config) for model in config.models]
    return policy.ranked(candidates)


def test_the_questions_are_the_gateways():
    assert repr(QUESTIONS) == repr(shared_json("gateway-bench/questions.json"))


def test_every_recorded_route():
    config = Config.model_validate(recorded_config())
    for row in shared_json("gateway-bench/recorded-routes.json")["routes"]:
        given, out = row["in"], row["out"]
        topic = {"choice": given["topic"], "confidence": given["topic_conf"]}
        answers = {
            "primary_topic": topic | {"probabilities": given["topic_probs"]},
            "complexity": {"score": given["complexity_score"]},
            "risk": {"score": given["risk_score"]},
            "private_data": {"noul": given["private_p"]},
        }
        signals = policy.read_signals(answers, config)
        chosen = best(signals, given["input_tokens"], config)[0]
        assert (signals.complexity, signals.risk, chosen.id) == (
            out["complexity"],
            out["risk"],
            out["model"],
        )
        assert policy.required_skill(signals, config) == pytest.approx(
            out["required_skill"], abs=1e-9
        )
        assert chosen.est_cost_usd == pytest.approx(out["est_cost_usd"], abs=1e-9)


def test_the_worked_example():
    config = Config.model_validate(recorded_config())
    signals = Signals({"debugging": 1.0}, "debugging", 1.0, complexity=2, risk=1, private=0)
    assert policy.required_skill(signals, config) == 0.76
    assert [
        (c.skill, round(c.est_cost_usd, 5)) for c in best(signals, 40, config) if c.eligible
    ] == [
        (0.87, 0.02008),
        (0.94, 0.04016),
    ]


def test_load_needs_and_temperature(world):
    config = Config.model_validate(world.config(routing={"load_penalty": 0.25}))
    signals = Signals({"chat": 1.0}, "chat", 1.0, 0, 0, 0)
    model = config.models[0].model_copy(update={"context": 100, "tools": False, "vision": False})
    busy = policy.assess(model, signals, Needs(10), config, in_flight=4)
    assert busy.eff_cost == 2 * busy.est_cost_usd
    needs = (Needs(101), Needs(1, tools=True), Needs(1, vision=True), Needs(1, local_only=True))
    whys = [policy.assess(model, signals, each, config).why for each in needs]
    assert whys == ["context too small", "no tools", "no vision", "not local"]
    topic = {"choice": "chat", "confidence": 0.1, "probabilities": {"chat": 0.75, "docs": 0.25}}
    answers = {"primary_topic": topic, "complexity": {"score": 1.5}, "risk": {"score": 0}}
    sharpened = policy.read_signals(
        answers | {"private_data": {"noul": 0}}, config, temperature=0.5
    )
    assert (sharpened.confidence, sharpened.complexity) == (pytest.approx(0.9), 2)

"""Evaluation data that is not ours to ship. It is read from ../shared/data where that exists."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


def shared_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return DATA / name


def shared_json(name):
    return json.loads(shared_path(name).read_bytes())


def gateway_calls():
    """system-one-router's request for each of its benchmark prompts."""
    questions = shared_json("gateway-bench/questions.json")
    return [
        {"state": {"request": case["prompt"]}, "questions": questions}
        for case in shared_json("gateway-bench/cases.json")
    ]


def recorded_config():
    """system-one-router's shipped settings and models, as our config."""
    recorded = shared_json("gateway-bench/recorded-routes.json")
    routing = dict(recorded["config"])
    decision = {key: routing.pop(key) for key in ("confidence_threshold", "risk_offset")}
    unused = {"base_url": "http://127.0.0.1:9/v1"}
    return {
        "upstream": unused,
        "decision": decision,
        "routing": routing,
        "models": recorded["models"],
    }

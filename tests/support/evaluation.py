"""The model-labelled cases in bench/evaluation/. Vendors' payloads are read from ../shared/data."""

import json

from tests.support.shared import ROOT, shared_json

FOLDER = ROOT / "bench/evaluation"


def _cases(name, part):
    lines = (FOLDER / name).read_text().strip().split("\n")
    return [
        (f"{name}:{n}", case)
        for n, case in enumerate(map(json.loads, lines), 1)
        if case["part"] == part
    ]


def payload(name):
    own = FOLDER / name
    return json.loads(own.read_bytes()) if own.exists() else shared_json(name)


def filter_cases(part):
    return [
        (at, case | {"payload": payload(case["payload_file"])})
        for at, case in _cases("tasks.jsonl", part)
    ]


def skill_cases(part):
    name = "skills-fresh.json" if part == "fresh" else "skills.json"
    skills = json.loads((FOLDER / name).read_bytes())
    return [(at, case | {"skills": skills}) for at, case in _cases("skill-requests.jsonl", part)]

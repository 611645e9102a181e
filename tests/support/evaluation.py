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


def filter_cases(part, names=("tasks.jsonl", "vendor-tasks.jsonl")):
    return [
        (at, case | {"payload": payload(case["payload_file"])})
        for name in names
        for at, case in _cases(name, part)
    ]


def terse_skill_cases(part):
    skills = json.loads((FOLDER / f"terse-skills/{part}.json").read_bytes())
    lines = (FOLDER / f"terse-skills/{part}.jsonl").read_text().splitlines()
    return [
        (f"{part}:{n}", json.loads(line) | {"skills": skills}) for n, line in enumerate(lines, 1)
    ]


def skill_cases(part):
    name = "skills-fresh.json" if part == "fresh" else "skills.json"
    skills = json.loads((FOLDER / name).read_bytes())
    return [(at, case | {"skills": skills}) for at, case in _cases("skill-requests.jsonl", part)]

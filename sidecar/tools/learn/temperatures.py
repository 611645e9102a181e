"""Fits a Laya checkpoint's temperatures to labelled cases, and writes a copy that uses them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from checkpoints.checkpoint import Checkpoint
from checkpoints.decoding import COOLEST, WARMEST, bucket
from checkpoints.manifest import AGENT_CONFIG
from checkpoints.sources import export
from sidecar.api.pages.page import Table
from sidecar.core.decider import Answer
from sidecar.decide.packs.heads import softmax
from sidecar.tools.learn import splits
from sidecar.tools.learn.cases import Case
from sidecar.tools.learn.scoring import best_temperature, quality

LEAST_CASES = 20
ABSENT = -1e4  # the logit of an option that a question lacks


def fit_temperatures(
    checkpoint: Checkpoint, answers: Sequence[Sequence[Answer]], cases: Sequence[Case]
) -> tuple[dict[str, float], Table]:
    held = splits.parts([case.text for case in cases]) < splits.HELD_OUT_PARTS
    groups: dict[str, list[tuple[Answer, int, bool]]] = {}
    for case, answered, out in zip(cases, answers, held, strict=True):
        for answer in answered:
            name = bucket(answer.asked.question.kind, len(answer.probabilities))
            groups.setdefault(name, []).append((answer, case.labels[str(answer.asked.id)], out))
    fitted, rows = {}, []
    for name, group in sorted(groups.items()):
        labels, out = (np.array(column) for column in list(zip(*group, strict=True))[1:])
        if (~out).sum() < LEAST_CASES or not out.any():
            rows.append((name, str(len(group)), "", "", "", "", "too few cases"))
            continue
        old = checkpoint.spec.temperatures.of(name)
        logits = np.full(
            (len(group), max(len(a.probabilities) for a, _, _ in group)), ABSENT, np.float32
        )
        for row, (answer, _, _) in zip(logits, group, strict=True):
            row[: len(answer.probabilities)] = (
                np.log(np.maximum(answer.probabilities, 1e-300)) * old
            )
        new = fitted[name] = best_temperature(logits[~out], labels[~out], COOLEST, WARMEST)
        before, after = (
            quality(softmax(logits[out] / t).tolist(), labels[out].tolist())["ece"]
            for t in (old, new)
        )
        rows.append(
            (name, str(len(group)), f"{old:.2f}", f"{new:.2f}", f"{before:.3f}", f"{after:.3f}", "")
        )
    header = ("bucket", "answers", "was", "fitted", "ECE before", "ECE after", "note")
    return fitted, Table("Temperatures, with ECE on held-out cases", header, rows)


def write_checkpoint(source: Path, target: Path, temperatures: dict[str, float]) -> None:
    export(source, target)
    config = json.loads((target / AGENT_CONFIG).read_bytes())
    config["temperature_by_options"] = (config.get("temperature_by_options") or {}) | temperatures
    (target / AGENT_CONFIG).write_text(json.dumps(config, indent=2))
    export(target, target)  # its checksums again

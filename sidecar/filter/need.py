"""The model of which fields a request needs: its inputs, and its head in NumPy or torch."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from sidecar.filter.paths import Field, spelled, stems
from sidecar.filter.rules import LINK_WORDS, is_link, is_noise, share_named
from sidecar.filter.task import Task
from sidecar.wire.exact import dumps

Array = Any  # NumPy's when serving, torch's when training


def phrases(leaf: Field) -> tuple[str, str]:
    """Its name and its parent's. No values, so that a known shape needs no encoding."""
    return spelled(leaf.keys[-2:]), spelled(leaf.keys[-2:-1]) or "record"


def facts(task: Task, leaf: Field) -> list[float]:
    """Each of about unit size. The trained head depends on their order."""
    present = [value for value in leaf.samples if value not in (None, "", [], {})]
    texts = [value[:200] for value in present if isinstance(value, str)]
    # Parsed numbers keep their spelling, in a type of their own.
    numbers = [dumps(value) for value in present if not isinstance(value, str | bool)]
    own, above = share_named(task, leaf.keys[-1]), share_named(task, " ".join(leaf.keys[:-1]))
    link = is_link(leaf)
    return [
        own,
        own > 0,
        above,
        above > 0,
        not link and share_named(task, " ".join(texts)) > 0,
        bool(stems(task.tool) & stems(" ".join(leaf.keys[-2:-1]))),
        link,
        link and bool(task.stems & LINK_WORDS),
        is_noise(task, leaf),
        not present,
        all(value is None for value in leaf.samples),
        all(isinstance(value, bool) for value in leaf.samples),
        any(value is True for value in leaf.samples),
        bool(numbers),
        any(number != "0" for number in numbers),
        any(re.match(r"\d{4}-\d\d-\d\d|1\d{9}(?:\d{3})?$", each) for each in (*texts, *numbers)),
        any(" " in text for text in texts),
        any("@" in text for text in texts),
        any(re.fullmatch(r"[A-Za-z_ -]+", text) for text in texts),
        math.log1p(max(map(len, texts), default=0)) / 3,
        min(len(leaf.keys), 6) / 3,
        len(leaf.keys) == 1,
        None in leaf.path,
        min(len(leaf.own_words), 4) / 2,
        leaf.own_words[-1:] == ("id",),
    ]


def logits(
    einsum: Callable[..., Array],
    head: Mapping[str, Array],
    requests: Array,  # [requests, width]
    names: Array,  # [fields, 2 phrases, width]
    known: Array,  # [requests or 1, fields, facts]
    blur: Callable[[Array], Array] = lambda vectors: vectors,
) -> Array:
    """[requests, fields], for a softmax over one payload's fields."""
    closeness = einsum("rw,fw->rf", requests, einsum("fpw,p->fw", names, head["closeness"]))
    requests, names = blur(requests), blur(names)
    asked = einsum("rw,wk->rk", requests, head["asked"])
    match = einsum("rk,fk->rf", asked, einsum("fpw,pwk->fk", names, head["offered"]))
    hidden = einsum("rfn,nh->rfh", known, head["facts"]) + einsum(
        "fpw,pwh->fh", names, head["names"]
    )
    usual = einsum("rfh,h->rf", hidden + abs(hidden), head["out"])  # twice a ReLU
    emphasis = head["direct"] + einsum("rw,wn->rn", requests, head["emphasis"])
    return 16 * closeness + match + usual + (known * emphasis[:, None]).sum(2)

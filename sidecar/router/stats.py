"""The log, summed up for /stats and the dashboard."""

from collections import Counter
from datetime import datetime
from typing import Any

from sidecar.store import totals
from sidecar.store.ledger import Event, Ledger

RECENT = 50
UNCLASSIFIED = "(not classified)"


def summarize(ledger: Ledger) -> dict[str, Any]:
    groups = totals.groups(ledger.database)
    chats = [group for group in groups if group.outcome in ("served", "failed")]
    served = [group for group in chats if group.outcome == "served"]
    firsts = [group for group in chats if group.first]
    outcomes, reasons = _counts(groups, "outcome"), _counts(firsts, "private_reason")
    del reasons[None]
    topics = _counts([group for group in served if group.first], "topic")
    paid = sum(group.cost for group in chats) + sum(group.deciding_cost for group in firsts)
    # A chat whose own cost is unknown can have saved anything or nothing.
    dearest = sum(group.dearest_cost for group in firsts if group.priced)
    first_outcomes = _counts(firsts, "outcome")
    return {
        "requests": first_outcomes.total() + outcomes["refused"],
        "served": first_outcomes["served"],
        "failed": first_outcomes["failed"],
        "refused": outcomes["refused"],
        "escalated": _counts(chats, "first")[False],
        "kept_local": reasons.total(),
        "kept_local_reasons": dict(reasons.most_common()),
        "answered_locally": _counts(served, "local")[True],
        "by_model": dict(_counts(served, "model").most_common()),
        "by_topic": {topic or UNCLASSIFIED: count for topic, count in topics.most_common()},
        "cost_usd": paid,
        "cost_unknown": _counts(served, "priced")[False],
        "always_dearest_usd": dearest,
        "saved_usd": dearest - paid,
        **{
            column: totals.percentiles(ledger.database, column, outcomes["served"])
            for column in ("latency_ms", "decision_ms")
        },
        "feedback": {"good": outcomes["good"], "bad": outcomes["bad"]},
        "shadow": {
            "compared": outcomes["agreed"] + outcomes["differed"],
            "same_topic": outcomes["agreed"],
        },
        "recent": list(map(_row, ledger.recent(RECENT))),
    }


def _counts(groups: list[totals.Group], by: str) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for group in groups:
        counts[getattr(group, by)] += group.count
    return counts


def _row(event: Event) -> dict[str, Any]:
    data = event.data
    decision, served = data.get("decision", data), 200 <= data.get("status", 0) < 300
    priced = data.get("priced", data.get("local") or data.get("cost_usd"))
    why = decision["reason"] if event.kind == "chat" else decision["error"]
    if decision["signals"] and event.kind == "chat":
        signals = decision["signals"]
        why += f" (complexity {signals['complexity']}, risk {signals['risk']}, "
        why += f"floor {decision['required_skill']:g})"
    if data.get("failed"):
        why += f"; after {', '.join(data['failed'])}"
    if data.get("escalated_from"):
        why = f"escalated from {data['escalated_from']}"
    return {
        "id": data["id"],
        "time": datetime.fromtimestamp(event.ts).isoformat(" ", "seconds"),
        "model": data["model"] if event.kind == "chat" else None,
        "status": data.get("status"),
        "outcome": "refused" if event.kind == "refused" else "served" if served else "failed",
        "conversation": decision.get("conversation"),
        "topic": (decision["signals"] or {}).get("primary", UNCLASSIFIED),
        "cost_usd": data.get("cost_usd", 0) if priced or not served else None,
        "why": why,
        "prompt": data.get("prompt", "")[:120] or None,
    }

"""The log, summed up for /stats and the dashboard."""

from collections import Counter, deque
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sidecar.core.percentile import percentile
from sidecar.store.ledger import Event

RECENT = 50


def summarize(events: Iterable[Event]) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    models: Counter[str] = Counter()
    topics: Counter[str] = Counter()
    latencies, decisions = [], []
    paid = dearest = 0.0
    recent: deque[dict[str, Any]] = deque(maxlen=RECENT)
    for event in events:
        data = event.data
        if event.kind == "feedback":
            counts[data["rating"]] += 1
        elif event.kind == "shadow" and "agree" in data:
            counts.update(shadowed=1, agreed=data["agree"]["primary"])
        elif event.kind in ("chat", "refused"):
            decision = data.get("decision", data)
            topic = (decision["signals"] or {}).get("primary", "(not classified)")
            first = not data.get("escalated_from")
            counts.update(
                requests=int(first), refused=int(event.kind == "refused"), escalated=int(not first)
            )
            if event.kind == "chat":
                models[data["model"]] += 1
                topics[topic] += first
                counts.update(
                    kept_local=int(first and decision["private"]), local=int(data["local"])
                )
                paid += data["cost_usd"] + first * decision["decision_cost_usd"]
                dearest += first * data["dearest_cost_usd"]
                latencies.append(data["latency_ms"])
                decisions.append(decision["decision_ms"])
            recent.appendleft(_row(event, decision, topic))
    return {
        **{name: counts[name] for name in ("requests", "kept_local", "refused", "escalated")},
        "answered_locally": counts["local"],
        "by_model": dict(models.most_common()),
        "by_topic": dict(topics.most_common()),
        "cost_usd": paid,
        "always_dearest_usd": dearest,
        "saved_usd": dearest - paid,
        "latency_ms": {f"p{n}": percentile(latencies, n) for n in (50, 99)},
        "decision_ms": {f"p{n}": percentile(decisions, n) for n in (50, 99)},
        "feedback": {"good": counts["good"], "bad": counts["bad"]},
        "shadow": {"compared": counts["shadowed"], "same_topic": counts["agreed"]},
        "recent": list(recent),
    }


def _row(event: Event, decision: dict[str, Any], topic: str) -> dict[str, Any]:
    data = event.data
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
        "topic": topic,
        "cost_usd": data.get("cost_usd", 0),
        "why": why,
        "prompt": data.get("prompt", "")[:120] or None,
    }

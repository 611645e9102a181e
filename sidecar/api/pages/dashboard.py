"""The router's figures as a page."""

from typing import Any

from sidecar.api.pages import page, plots


def dashboard(stats: dict[str, Any]) -> str:
    def milliseconds(name: str) -> str:
        return " / ".join("-" if v is None else f"{v:,.0f}" for v in stats[name].values())

    totals = {
        "requests": f"{stats['requests']:,}",
        "private, kept local": f"{stats['kept_local']:,}",
        "refused or unanswered": f"{stats['refused']:,}",
        "spent": f"${stats['cost_usd']:,.4f}",
        "saved against the dearest model": f"${stats['saved_usd']:,.4f}",
        "latency p50 / p99, ms": milliseconds("latency_ms"),
        "deciding p50 / p99, ms": milliseconds("decision_ms"),
    }
    recent = [
        (
            r["time"],
            r["model"] or "none",
            r["topic"],
            "unknown" if r["cost_usd"] is None else f"${r['cost_usd']:.5f}",
            r["why"],
            r["prompt"] or "",
        )
        for r in stats["recent"]
    ]
    parts = [
        page.paragraph("Over the whole log. A p99 needs 100 requests. Reload for the latest."),
        page.table(page.Table("Totals", list(totals), [list(totals.values())])),
        page.heading("Requests by model") + plots.bar_plot(stats["by_model"]),
        page.heading("Requests by topic") + plots.bar_plot(stats["by_topic"]),
        page.table(
            page.Table(
                "Recent requests", ("time", "model", "topic", "cost", "why", "prompt"), recent
            )
        ),
    ]
    return page.page("laya-sidecar", parts)

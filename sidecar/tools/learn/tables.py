"""An evaluation as tables and as a page."""

from typing import Any

from sidecar.api.pages import page, plots
from sidecar.api.pages.page import Table


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def tables(report: dict[str, Any]) -> list[Table]:
    questions = report["questions"]
    shares = ("accuracy", "confident_share", "confident_accuracy")
    rows = [
        (
            key,
            str(found["cases"]),
            *(percent(found[name]) for name in shares),
            f"{found['ece']:.3f}",
        )
        for key, found in questions.items()
    ]
    by = ", ".join(f"{name} ({count})" for name, count in report["answered_by"].items())
    header = ("question", "cases", "accuracy", "confident", "accuracy if confident", "ECE")
    result = [Table(f"Answered by {by}", header, rows)]
    if groups := sorted({group for found in questions.values() for group in found["by_group"]}):
        rows = [
            (g, *(percent(found["by_group"].get(g)) for found in questions.values()))
            for g in groups
        ]
        result.append(Table("Accuracy by group", ("group", *questions), rows))
    return [
        *result,
        _escalation(report["escalation"]),
        Table("Summary", ("what", "result"), _summary(report)),
    ]


def html(report: dict[str, Any]) -> str:
    parts = [page.table(table) for table in tables(report)]
    for key, found in report["questions"].items():
        options = list(map(str, found["options"]))
        rows = [
            (o, *(str(n or "") for n in row))
            for o, row in zip(options, found["confusion"], strict=True)
        ]
        curve = [(point["probability"], point["accuracy"]) for point in found["reliability"]]
        lines = {key: curve, "calibrated": [(0, 0), (1, 1)]}
        parts.append(page.table(Table(f"{key}: labels down, answers across", ("", *options), rows)))
        parts.append(plots.line_plot(lines, "top probability", "accuracy"))
    return page.page("laya-sidecar evaluation", parts)


def _escalation(found: dict[str, Any]) -> Table:
    columns = ("share_escalated", "accuracy_of_the_rest", "accuracy")
    rows = []
    for point in found["thresholds"]:
        rows.append((f"{point['below']:g}", *(percent(point[name]) for name in columns)))
    title = "If answers with less confidence were escalated"
    if found["provider"]:
        title += f" to {found['provider']}"
    else:
        title += " (the last column needs decision.escalate and --model auto)"
    return Table(
        title, ("below", "would escalate", "accuracy of the rest", "accuracy in all"), rows
    )


def _summary(report: dict[str, Any]) -> list[tuple[str, str]]:
    latency = " / ".join(
        "-" if ms is None else f"{ms:,.1f}" for ms in report["latency_ms"].values()
    )
    rows = [("latency p50 / p95 / p99", f"{latency} ms")]
    if private := report.get("private"):
        rows.append(("private found", f"{private['found']} of {private['of']}"))
        rows.append(("false alarms", f"{private['false_alarms']} of {private['of_ordinary']}"))
    if routes := report.get("routes"):
        counts = " / ".join(str(routes[name]) for name in ("equal", "cheaper", "dearer"))
        rows.append(("routes equal to / cheaper / dearer than the labels'", counts))
        costs = " / ".join(f"${amount:.4f}" for amount in routes["cost_usd"].values())
        rows.append(("cost as routed / by the labels / always the dearest", costs))
    elif "primary_topic" in report["questions"]:
        rows.append(("routes", "not compared: needs a --config with models"))
    for why, count in report["escalation"]["first_answer_stood"].items():
        rows.append((f"not escalated: {why}", str(count)))
    return rows + [(f"left out: {why}", str(count)) for why, count in report["unanswered"].items()]

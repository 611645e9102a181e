"""An evaluation as tables and as a page."""

from typing import Any

from sidecar.api.pages import page, plots
from sidecar.api.pages.page import Table

QUALITY = (
    "Accuracy is the share of cases whose likeliest answer is your label. An answer is confident "
    "at or above the config's confidence_threshold, 0.8 by default. ECE, the expected calibration "
    "error, is how far the stated probabilities are from how often they came true: 0 is perfect."
)
ESCALATION = (
    "To escalate is to ask a larger decider when an answer's confidence, from 0 to 1, is below a "
    "threshold. Each row tries one threshold."
)
SUMMARY = (
    "p50 is the time within which half the cases were answered, p95 95% and p99 99%; "
    "those two need 20 and 100 cases. A route is the chat model that the answers would pick."
)
CONFUSION = "Each row is one of your labels, and each column counts the answers given for it."
RELIABILITY = (
    "The plot groups answers by their probability, and shows how often each group was right. "
    "Points below the calibrated line are too sure."
)


def conclusion(report: dict[str, Any]) -> str:
    questions = report["questions"]
    if not questions:
        return "None of the cases that were answered has a label."
    answers = sum(found["cases"] for found in questions.values())
    right = round(sum(found["accuracy"] * found["cases"] for found in questions.values()))
    weakest = min(questions, key=lambda key: questions[key]["accuracy"])
    worst = f", and did worst on {weakest} ({percent(questions[weakest]['accuracy'])})"
    return (
        f"{' with '.join(report['answered_by'])} got {right:,} of {answers:,} answers right "
        f"({percent(right / answers)}){worst * (len(questions) > 1)}."
    )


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
    result = [Table(f"Answered by {by}", header, rows, QUALITY)]
    if groups := sorted({group for found in questions.values() for group in found["by_group"]}):
        rows = [
            (g, *(percent(found["by_group"].get(g)) for found in questions.values()))
            for g in groups
        ]
        result.append(Table("Accuracy by group", ("group", *questions), rows))
    return [
        *result,
        _escalation(report["escalation"]),
        Table("Summary", ("what", "result"), _summary(report), SUMMARY),
    ]


def html(report: dict[str, Any]) -> str:
    parts = [page.paragraph(conclusion(report), "lead"), *map(page.table, tables(report))]
    for key, found in report["questions"].items():
        options = list(map(str, found["options"]))
        rows = [
            (o, *(str(n or "") for n in row))
            for o, row in zip(options, found["confusion"], strict=True)
        ]
        curve = [(point["probability"], point["accuracy"]) for point in found["reliability"]]
        lines = {key: curve, "calibrated": [(0, 0), (1, 1)]}
        parts.append(
            page.table(
                Table(f"{key}: what was taken for what", ("label", *options), rows, CONFUSION)
            )
        )
        parts.append(page.paragraph(RELIABILITY, "note"))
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
        title,
        ("below", "would escalate", "accuracy of the rest", "accuracy in all"),
        rows,
        ESCALATION,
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

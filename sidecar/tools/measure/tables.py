"""A benchmark's results as tables and as a page."""

import math

from sidecar.api.pages import page, plots
from sidecar.tools.measure.results import Results, Run

METHOD = (
    "Milliseconds from request to reply over loopback HTTP, with the answer cache off. "
    "Of n requests, half were answered within p50, 95% within p95 and 99% within p99; "
    "p95 needs 20 samples and p99 needs 100."
)
TERMS = (
    "A token is a piece of a word. The gateway's call is the router's four questions. Cold start "
    "runs from launch to the first answer. Buckets round a batch up to a few fixed lengths, so "
    "that a GPU meets no new one. fp32, fp16, bf16 and int8 are how many bits a number gets."
)
HEADLINE_CASE = "1 question"


def conclusion(results: Results) -> str:
    """Each model's fastest way to answer one question."""
    fastest: dict[str, tuple[float, Run]] = {}
    for run in results.runs:
        median = next((case.p50_ms for case in run.cases if case.name == HEADLINE_CASE), None)
        if median and median < fastest.get(run.checkpoint, (math.inf,))[0]:
            fastest[run.checkpoint] = median, run
    found = [
        f"{median:,.0f} ms for {name} ({run.backend} on {run.device})"
        for name, (median, run) in fastest.items()
    ]
    if not found:
        return "Nothing could be measured, for the reasons given."
    return f"At its fastest, one question usually takes {', and '.join(found)}."


def table(run: Run, explained: bool) -> page.Table:
    def shown(value: float | None, decimals: int = 1) -> str:
        return "-" if value is None else f"{value:,.{decimals}f}"

    rows = [
        [
            *(case.name, str(case.samples)),
            *map(shown, (case.p50_ms, case.p95_ms, case.p99_ms)),
            *(shown(case.requests_per_s, 2), shown(case.tokens_per_s, 0), case.note),
        ]
        for case in run.cases
    ]
    return page.Table(
        run.title,
        ("case", "n", "p50", "p95", "p99", "req/s", "tokens/s", "note"),
        rows,
        f"{METHOD} {TERMS}" * explained,
    )


def html(results: Results) -> str:
    parts = [
        page.paragraph(conclusion(results), "lead"),
        page.paragraph(f"{results.machine}; {results.libraries}; {results.date}.", "note"),
    ]
    for run in results.runs:
        if run.cases:
            latencies = {case.name: (case.p50_ms, case.p95_ms, case.p99_ms) for case in run.cases}
            parts += [
                page.table(table(run, explained=len(parts) == 2)),
                plots.dot_plot(latencies, ("p50", "p95", "p99"), "ms"),
            ]
    if missing := [(run.title, run.not_measured) for run in results.runs if run.not_measured]:
        parts.append(page.table(page.Table("Not measured", ("what", "why"), missing)))
    return page.page("laya-sidecar latency", parts)

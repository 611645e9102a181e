"""A benchmark's results as tables and as a page."""

from sidecar.api.pages import page, plots
from sidecar.tools.measure.results import Results, Run

METHOD = (
    "Milliseconds from request to reply over loopback HTTP, with the answer cache off. "
    "p95 needs 20 samples and p99 needs 100."
)


def table(run: Run) -> page.Table:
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
        run.title, ("case", "n", "p50", "p95", "p99", "req/s", "tokens/s", "note"), rows
    )


def html(results: Results) -> str:
    parts = [page.paragraph(f"{results.machine}; {results.libraries}; {results.date}. {METHOD}")]
    for run in results.runs:
        if run.cases:
            latencies = {case.name: (case.p50_ms, case.p95_ms, case.p99_ms) for case in run.cases}
            parts += [
                page.table(table(run)),
                plots.dot_plot(latencies, ("p50", "p95", "p99"), "ms"),
            ]
    if missing := [(run.title, run.not_measured) for run in results.runs if run.not_measured]:
        parts.append(page.table(page.Table("Not measured", ("what", "why"), missing)))
    return page.page("laya-sidecar latency", parts)

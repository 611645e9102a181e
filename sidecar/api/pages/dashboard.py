"""What the sidecar decided, routed, saved and kept local, as a page."""

from typing import Any

from sidecar.api.pages import page, plots

Stats = dict[str, Any]

HOURS_PLOTTED = 24
PERCENTILES = (
    "p50 is the time within which half were answered, and p99 all but one in a hundred. "
    "A p99 needs 100 requests."
)
NO_DECISIONS = (
    "No decision has been asked for yet. Try one on the home page, or run "
    '`laya-sidecar ask "The parcel never came." "Is this a complaint?"`.'
)
NO_CONFIG = (
    "The router has no chat models yet. Run `laya-sidecar init`, which writes a config and shows "
    "how to connect an agent, and then restart the sidecar."
)
NO_CHATS = (
    "No chat has come yet. `laya-sidecar init` prints the lines that point an agent here, "
    "and leaves your config as it is."
)


def dashboard(stats: Stats, has_chat_models: bool) -> str:
    parts = [
        page.paragraph("Over the whole log. Reload for the latest.", "note"),
        page.heading("Decisions"),
        *_decisions(stats["decisions"]),
        page.heading("Chats"),
        *(_chats(stats) if stats["requests"] else []),
    ]
    if not (has_chat_models and stats["requests"]):
        parts.append(page.paragraph(NO_CHATS if has_chat_models else NO_CONFIG, "panel"))
    return page.page("laya-sidecar", parts, "/dashboard")


def _decisions(found: Stats) -> list[str]:
    if not (found["requests"] or found["failed"]):
        return [page.paragraph(NO_DECISIONS, "panel")]

    def rows(groups: dict[str, Stats]) -> list[tuple[str, ...]]:
        return [
            (name, f"{each['requests']:,}", *map(_milliseconds, each["latency_ms"].values()))
            for name, each in groups.items()
        ]

    hours = dict(list(found["by_hour"].items())[-HOURS_PLOTTED:])
    latencies = {hour: list(each["latency_ms"].values()) for hour, each in hours.items()}
    columns = ("decisions", "p50, ms", "p99, ms")
    counts = {
        "decisions answered": f"{found['requests']:,}",
        "not answered": f"{found['failed']:,}",
    }
    return [
        page.tiles(counts | _latency_tiles(found["latency_ms"])),
        page.paragraph(PERCENTILES, "note"),
        page.table(
            page.Table("By answerer", ("answerer", *columns), rows(found["by_answerer"])), 3
        ),
        page.table(page.Table("Over time", ("hour", *columns), rows(hours)), 3),
        plots.dot_plot(latencies, ("p50", "p99"), "ms"),
    ]


def _chats(stats: Stats) -> list[str]:
    outcomes = {name: f"{stats[name]:,}" for name in ("served", "failed", "refused")}
    unknown, money = stats["cost_unknown"], {}
    is_known = unknown < stats["served"] or not unknown
    for name, key in (("spent", "cost_usd"), ("saved", "saved_usd")):
        money[name] = _dollars(stats[key] if is_known else None)
    saved = (
        "Saved is what the same tokens would have cost at the dearest model in your config "
        f"({_dollars(stats['always_dearest_usd'])}), less what was spent."
    )
    if unknown:
        saved += f" Chats whose cost is unknown, for want of a price, are in neither: {unknown:,}."
    return [
        page.tiles(outcomes | {"private, kept local": f"{stats['kept_local']:,}"}),
        page.paragraph(
            "A chat failed if it ended in its model's error or was broken off, and was refused if "
            "no model could take it or none answered.",
            "note",
        ),
        page.tiles(money | _latency_tiles(stats["latency_ms"])),
        page.paragraph(saved, "note"),
        page.bars("Why chats were kept local", stats["kept_local_reasons"]),
        page.bars("Served, by model", stats["by_model"]),
        page.bars("Served, by topic", stats["by_topic"]),
        page.table(_recent(stats["recent"]), 3),
    ]


def _recent(chats: list[Stats]) -> page.Table:
    header = ["time", "outcome", "model", "cost", "why", "conversation"]
    has_prompts = any(each["prompt"] for each in chats)
    rows = [
        [
            each["time"],
            f"failed ({each['status'] or 'no reply'})"
            if each["outcome"] == "failed"
            else each["outcome"],
            each["model"] or "none",
            _dollars(each["cost_usd"]),
            each["why"],
            each["conversation"] or "",
            *[each["prompt"] or ""] * has_prompts,
        ]
        for each in chats
    ]
    note = (
        "The floor is the skill, from 0 to 1, that a chat needed. "
        "`laya-sidecar forget CONVERSATION` withdraws a private one's marks."
    )
    return page.Table("The latest chats", header + ["prompt"] * has_prompts, rows, note)


def _latency_tiles(latency: Stats) -> dict[str, str]:
    return {f"{name}, ms": _milliseconds(value) for name, value in latency.items()}


def _milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{int(value < 10)}f}"


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"{'-' * (amount < 0)}${abs(amount):,.4f}"

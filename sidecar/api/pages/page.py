"""HTML that needs no network. Every function escapes the text it is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files

LINKS = {"/": "Try it", "/dashboard": "Dashboard"}
NARROW_COLUMNS = 3  # a wider table is laid out as lists on a phone
SHORT_CELL = 19  # characters; such a cell stays on one line


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""  # explains its terms

    def is_numeric(self, column: int) -> bool:
        cells = (row[column].strip("$%-").replace(",", "").replace(".", "") for row in self.rows)
        return column > 0 and all(cell == "" or cell.isdigit() for cell in cells)


@cache
def asset(name: str) -> str:
    return (files("sidecar.api.pages") / name).read_text("utf-8")


def page(title: str, parts: Iterable[str], path: str | None = None) -> str:
    """`path` is for a page of the service, which links to the others. A report has none."""
    links = (
        f'<a href="{to}"{" aria-current=page" * (to == path)}>{name}</a>'
        for to, name in LINKS.items()
    )
    nav = f"<nav>{''.join(links)}</nav>" if path else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title>'
        f"<style>{asset('style.css')}</style><header><h1>{escape(title)}</h1>{nav}</header>"
        f"<main>{''.join(parts)}</main></html>\n"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str, kind: str = "") -> str:
    """`kind` is `lead`, `note` or `panel`. Text between backticks is shown as code."""
    pieces = enumerate(escape(text).split("`"))
    marked = "".join(f"<code>{piece}</code>" if index % 2 else piece for index, piece in pieces)
    return f'<p class="{kind}">{marked}</p>' if text else ""


def tiles(figures: Mapping[str, str]) -> str:
    each = (
        f'<div class="panel"><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>'
        for name, value in figures.items()
    )
    return f'<dl class="tiles">{"".join(each)}</dl>'


def bars(title: str, counts: Mapping[str, int]) -> str:
    most = max(counts.values(), default=0) or 1
    each = (
        f'<li><span>{escape(name)}</span><span class="track"><span class="fill" '
        f'style="width:{count / most:.1%}"></span></span><span class="n">{count:,}</span></li>'
        for name, count in counts.items()
    )
    return f'<h3>{escape(title)}</h3><ul class="bars">{"".join(each)}</ul>' if counts else ""


def table(content: Table, level: int = 2) -> str:
    kinds = ["n" if content.is_numeric(column) else "" for column in range(len(content.header))]
    names = list(map(escape, content.header))

    def line(cells: Sequence[str]) -> str:
        each = (
            f'<td class="{kind or "short" * (len(cell) <= SHORT_CELL)}" data-name="{name}">'
            f"{escape(cell)}</td>"
            for kind, name, cell in zip(kinds, names, cells, strict=True)
        )
        return f"<tr>{''.join(each)}</tr>"

    head = "".join(f'<th class="{k}">{name}</th>' for k, name in zip(kinds, names, strict=True))
    return (
        f"<h{level}>{escape(content.title)}</h{level}>{paragraph(content.note, 'note')}"
        f'<table class="{"wide" * (len(names) > NARROW_COLUMNS)}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(map(line, content.rows))}</tbody></table>"
    )
